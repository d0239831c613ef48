// Redaction never lengthens a text, and never leaves a ticket's full ID in it, whatever surrounds the ticket.
#include "services/telemetry/redactor.h"

#include "core/base/text.h"
#include "support/input.h"

namespace proxyd::fuzz {

void check_input(std::string_view bytes) {
  constexpr std::string_view kId = "3f0c9b6e1d7a4c58a2e4f6b8091d3c57";
  telemetry::Redactor redactor;
  redactor.learn_status_paths({{.status_path = "/_jobs"}});
  Arena arena;
  PROXYD_CHECK(redactor.redact(bytes, arena).size() <= bytes.size());

  const std::string_view front = take_until(bytes, '\n');
  const std::string text = concat(front, "/_jobs/", kId, bytes);
  PROXYD_CHECK(!contains(redactor.redact(text, arena), kId.substr(telemetry::kShownIdDigits)));
}

}  // namespace proxyd::fuzz
