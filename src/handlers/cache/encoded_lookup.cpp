#include "handlers/cache/encoded_lookup.h"

#include "handlers/cache/encoding_job.h"
#include "services/cache/checksum.h"

namespace proxyd::cache {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestWaitForCopy = 1s;
// A body that arrives slowly should reach the client as it comes.
constexpr Duration kLongestWaitForOriginal = 100ms;
// Another worker publishes a copy within microseconds of claiming it.
constexpr Duration kWaitForClaim = 1ms;
constexpr int kMostLookups = 3;

}  // namespace

EncodedLookup::EncodedLookup(request::Request& request, const Slot& slot, const Original& original,
                             http::Coding coding, Callback on_change)
    : request_(request),
      slot_(slot),
      original_(original),
      coding_(coding),
      key_{.hash = slot.store->hash(
               bytes_of(std::array{original.key.hash, original.key.variant, static_cast<uint64_t>(coding)}))},
      deadline_(request.worker.loop.now() +
                (original.is_complete ? kLongestWaitForCopy : kLongestWaitForOriginal)),
      reader_(on_change, request.client_key()),
      timer_(on_change) {}

Progress EncodedLookup::check() {
  timer_.cancel();
  for (int lookups = 0; lookups < kMostLookups; ++lookups) {
    if (!is_open_) {
      const Store::Query query{.largest_copy = largest_copy(request_), .counts_as_use = !has_ordered_};
      is_open_ = slot_.store->find(key_, query, reader_).kind == Store::Lookup::Kind::opened;
    }
    if (const std::optional<Progress> found = is_open_ ? check_found() : std::nullopt) return *found;
    is_open_ = false;
    if (const std::optional<Progress> ordered = order_copy()) return *ordered;
  }
  return Progress::lost;
}

// Returns nothing if what was found is of no use. A copy needs no check for purges, since it is reached only
// through the very response that it was made from.
std::optional<Progress> EncodedLookup::check_found() {
  const Progress head = reader_.load_head();
  if (head == Progress::wait) return wait(kLongestWaitForCopy);
  const std::optional<StoredHead> stored =
      head == Progress::ready ? StoredHead::decode(reader_.head()) : std::nullopt;
  if (!stored || stored->check != original_.version.id) return {};
  const Progress whole = reader_.await_whole();
  return whole == Progress::wait ? wait(kLongestWaitForCopy) : whole;
}

// Returns nothing if it is worth looking again.
std::optional<Progress> EncodedLookup::order_copy() {
  Store& store = *slot_.store;
  CacheContext& context = *request_.worker.handler_state.find<CacheContext>();
  if (has_ordered_ || !EncodingJob::may_start(context) || store.markers().has(key_.hash, store.loop().now()))
    return Progress::lost;
  std::shared_ptr<Pin> source = store.pin(original_.version);
  if (!source) return Progress::lost;
  Store::Turn turn = slot_.claim(key_, reader_.version(), Store::Company::shared);
  if (turn.kind == Store::Turn::Kind::changed) return {};
  if (turn.kind != Store::Turn::Kind::claimed)
    return turn.kind == Store::Turn::Kind::wait ? wait(kWaitForClaim) : Progress::lost;
  has_ordered_ = true;
  const bool has_started =
      EncodingJob::start(request_.worker, context,
                         {slot_.store, std::move(source), std::move(turn.pin), key_.hash,
                          StoredHead{.check = original_.version.id}.encode(),
                          compress::EncoderParams(coding_, original_.size), request_.client_key()});
  return has_started ? std::nullopt : std::optional(Progress::lost);
}

Progress EncodedLookup::wait(Duration longest) {
  io::Loop& loop = request_.worker.loop;
  if (loop.now() >= deadline_) return Progress::lost;
  loop.arm_at(timer_, std::min(deadline_, loop.now() + longest));
  return Progress::wait;
}

}  // namespace proxyd::cache
