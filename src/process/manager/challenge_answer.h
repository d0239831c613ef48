#pragma once

#include <string>

#include "process/manager/acme/challenge_type.h"
#include "services/certificates/entry.h"

namespace proxyd::manager {

// What workers need to answer http-01 or tls-alpn-01.
certificates::Challenge answer_to_challenge(const std::string& name, ChallengeType type,
                                            const std::string& key_authorization, certificates::Time now);

}  // namespace proxyd::manager
