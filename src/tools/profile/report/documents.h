// The reports that go to files.
#pragma once

#include "profile/report/profile.h"

namespace drywarp::profile {

std::string json_document(const Profile& profile);
// In the Trace Event format, which Perfetto reads.
std::string trace_document(const Profile& profile);
// One page that needs no other file.
std::string html_document(const Profile& profile);

}  // namespace drywarp::profile
