// The reports in plain text.
#pragma once

#include "profile/report/profile.h"
#include "profile/selection.h"

namespace drywarp::profile {

// A table of the launches, then the costliest lines with advice.
std::string summary_text(const Profile& profile);

// Every line, by the calls through which it was inlined.
std::string lines_text(const Profile& profile);

// Every line that ran, and below it its PTX.
std::string ptx_text(const Profile& profile);

// Why the figures may mislead.
std::string notes_text(const Profile& profile);

// Nsight Compute's pages: `details` has a row for each metric of each launch, `raw` one for each launch.
enum class Page : bool { details, raw };
std::string metrics_text(const Profile& profile);
std::string metrics_csv(const Profile& profile, Page page);

// Empty if it is met.
std::string breaches_text(const Profile& profile, const Requirement& requirement);

}  // namespace drywarp::profile
