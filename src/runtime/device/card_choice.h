// Which card to imitate where the user names none.
#pragma once

#include <span>
#include <string>

#include "fatbin/device_code.h"

namespace drywarp::runtime {

// The name of a card that is not the default goes to this mailbox too.
inline constexpr const char* chosen_card_mailbox = "DRYWARP_CHOSEN_CARD";

// The default card, unless a newer one can run more of this code and loses none of it. Says so if it chooses another.
std::string choose_card(std::span<const fatbin::DeviceCode> programs);

}  // namespace drywarp::runtime
