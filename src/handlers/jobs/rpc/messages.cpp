#include "handlers/jobs/rpc/messages.h"

#include "config/jobs.h"
#include "core/base/arithmetic.h"
#include "handlers/jobs/record.h"

namespace proxyd::jobs {
namespace {

// Twice the largest head that a config allows.
constexpr size_t kMaxRecordSize = 32 * kMiB;

std::string frame(const std::string& record, uint64_t body_size) {
  std::string bytes;
  append_uint32(bytes, static_cast<uint32_t>(record.size()));
  append_uint32(bytes, static_cast<uint32_t>(body_size));
  return bytes += record;
}

template <class T, class Plain>
concept MaybeConst = std::same_as<const T, const Plain>;

// Each overload lists a struct's fields once, for both encoding and decoding.
void items(auto& item, MaybeConst<op::Submit> auto& it) {
  item(it.id, it.priority, it.key, it.summary, it.request.head, it.sent_target, it.client, it.has_share);
}
void items(auto& item, MaybeConst<op::Get> auto& it) {
  item(it.id, it.with_answer, it.client, it.can_resume, it.body_from);
}
void items(auto& item, MaybeConst<op::Cancel> auto& it) { item(it.id, it.client); }
void items(auto& item, MaybeConst<op::Renew> auto& it) { item(it.id, it.lease); }
void items(auto& item, MaybeConst<op::EndLease> auto& it) {
  item(it.id, it.lease, it.verdict, it.delay, it.answer_status, it.error, it.answer_state, it.answer.head);
}
void items(auto& item, MaybeConst<Job> auto& it) {
  auto& status = it.status;
  item(status.id, status.state, status.priority, status.attempts, status.received, status.changed, status.due,
       status.answer_status, status.answer_state, status.error, it.content.head);
}

// Appends values to a record.
struct Encoder {
  void operator()(const auto&... values) { (put(values), ...); }
  void put(const std::string& text) { record.text(text); }
  void put(const Id& id) { record.text(id.text()); }
  void put(Duration time) { put(time.count()); }
  void put(WallTime time) { put(time.time_since_epoch()); }
  void put(auto number) { record.number(static_cast<uint64_t>(number)); }

  RecordWriter record;
};

// Reads values from a record, and marks the record invalid if one is out of range.
struct Decoder {
  void operator()(auto&... values) { (get(values), ...); }
  void get(std::string& text) { text = record.text(); }
  void get(Id& id) {
    const std::optional<Id> parsed = Id::parse(record.text());
    record.expect(parsed.has_value());
    id = parsed.value_or(Id());
  }
  void get(Duration& time) { time = std::min(Duration(record.number() & INT64_MAX), kForever); }
  void get(WallTime& time) { time = WallTime(Duration(record.number() & INT64_MAX)); }
  void get(config::Priority& priority) { priority = record.enum_value(config::Priority::low); }
  void get(State& state) { state = record.enum_value(State::cancelled); }
  void get(AnswerState& state) { state = record.enum_value(AnswerState::no_room); }
  void get(Outcome& outcome) { outcome = record.enum_value(kLastOutcome); }
  void get(op::EndLease::Verdict& verdict) { verdict = record.enum_value(op::EndLease::Verdict::untried); }
  template <class Number>
  void get(Number& number) {
    number = static_cast<Number>(record.number());
  }

  RecordReader record;
};

template <class Op>
concept HasWireFormat = requires(Encoder& put, Op& operation) {
  items(put, operation);
};

template <size_t Index = 0>
std::optional<Operation> get_operation(Decoder& get, uint64_t type) {
  using Op = std::variant_alternative_t<Index, Operation>;
  if constexpr (HasWireFormat<Op>) {
    if (type != Index) return get_operation<Index + 1>(get, type);
    Op operation;
    items(get, operation);
    return operation;
  }
  return {};
}

}  // namespace

std::string encode_request(std::string_view queue, const Operation& operation, uint64_t body_size) {
  Encoder put;
  put.record.text(queue).number(operation.index());
  std::visit(
      [&put]<class Op>(const Op& known) {
        if constexpr (HasWireFormat<Op>) items(put, known);
      },
      operation);
  return frame(put.record.finish(), body_size);
}

std::optional<RpcRequest> decode_request(std::string_view record) {
  Decoder get{RecordReader(record)};
  const std::string_view queue = get.record.text();
  std::optional<Operation> operation = get_operation(get, get.record.number());
  if (!operation || !get.record.is_valid()) return {};
  return RpcRequest{std::string(queue), std::move(*operation)};
}

std::string encode_reply(const Result<Reply>& reply) {
  Encoder put;
  put(static_cast<bool>(reply));
  if (!reply) {
    put(reply.error().message, reply.error().code);
    return frame(put.record.finish(), 0);
  }
  const bool has_job = !reply->jobs.empty();
  put(reply->outcome, has_job);
  if (has_job) items(put, reply->jobs.front());
  return frame(put.record.finish(), has_job ? reply->jobs.front().content.body.size() : 0);
}

std::optional<Result<Reply>> decode_reply(std::string_view record) {
  Decoder get{RecordReader(record)};
  Result<Reply> reply = Reply();
  if (get.record.number() == 0) {
    Error error;
    get(error.message, error.code);
    reply = error;
  } else {
    get(reply->outcome);
    if (get.record.number() != 0) items(get, reply->jobs.emplace_back());
  }
  if (!get.record.is_valid()) return {};
  return reply;
}

std::string* body_of(Operation& operation) {
  if (auto* submit = std::get_if<op::Submit>(&operation)) return &submit->request.body;
  auto* end_lease = std::get_if<op::EndLease>(&operation);
  return end_lease != nullptr ? &end_lease->answer.body : nullptr;
}

std::string* body_of(Reply& reply) { return reply.jobs.empty() ? nullptr : &reply.jobs.front().content.body; }

bool FrameHead::take(std::string_view& bytes) {
  fill_to(kSizesLength, bytes);
  if (!has_sizes()) return true;
  if (record_size() > kMaxRecordSize || body_size() > config::kLargestJobBody.bytes) return false;
  fill_to(kSizesLength + record_size(), bytes);
  return true;
}

void FrameHead::fill_to(size_t size, std::string_view& bytes) {
  const std::string_view part = bytes.substr(0, subtract_or_zero(size, bytes_.size()));
  bytes_ += part;
  bytes.remove_prefix(part.size());
}

uint64_t FrameHead::record_size() const { return read_little_endian(std::string_view(bytes_).substr(0, 4)); }
uint64_t FrameHead::body_size() const { return read_little_endian(std::string_view(bytes_).substr(4, 4)); }

}  // namespace proxyd::jobs
