#include "services/spool/spool_folder.h"

namespace proxyd::spool {
namespace {

// Clients can trigger renewals, and must not be able to keep the master busy.
constexpr Duration kPauseBetweenRenewals = std::chrono::milliseconds(100);

}  // namespace

void SpoolFolder::renew_by(std::function<void()> ask) {
  ask_ = std::move(ask);
  is_being_renewed_ = false;
  request_.cancel();
}

bool SpoolFolder::renew() {
  if (!ask_) return false;
  if (!std::exchange(is_being_renewed_, true))
    loop_.arm_at(request_, std::max(next_request_at_, loop_.now()));
  return true;
}

// If there is no new folder, keep the old one: it may work again, and its errors show the real cause.
void SpoolFolder::on_renewed(os::Fd folder) {
  if (folder) set(std::move(folder));
  is_being_renewed_ = false;
  next_request_at_ = loop_.now() + kPauseBetweenRenewals;
}

}  // namespace proxyd::spool
