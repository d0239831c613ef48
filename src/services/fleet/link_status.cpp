#include "services/fleet/link_status.h"

#include "core/base/encoding.h"

namespace proxyd::fleet {

std::string_view name_of(LinkState state) {
  if (state == LinkState::up) return "up";
  return state == LinkState::down ? "down" : "joining";
}

std::string LinkStatus::error() const {
  const std::string text(error_.begin(), error_.end());
  return printable_ascii(text.substr(0, text.find('\0')));
}

void LinkStatus::start_over(uint64_t next) {
  server = next;
  state = LinkState::joining;
  refuses_to_take_purges = false;
  refuses_to_give_purges = false;
  has_logged_outage = false;
}

void LinkStatus::set_error(std::string_view text) {
  for (size_t index = 0; index < error_.size(); ++index)
    error_[index] = index < text.size() ? text[index] : '\0';
}

}  // namespace proxyd::fleet
