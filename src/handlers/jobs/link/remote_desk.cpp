#include "handlers/jobs/link/remote_desk.h"

#include <list>

#include "handlers/jobs/link/inquiry.h"

namespace proxyd::jobs {
namespace {

// An inquiry whose bodies are whole in memory.
class Errand final : Pinned, Inquirer {
 public:
  Errand(Links& links, std::list<Errand>& home, Desk::Done done)
      : loop_(links.loop), home_(home), done_(std::move(done)), inquiry_(links, *this) {}
  ~Errand() = default;

  void start(std::string_view queue, Operation operation) {
    if (std::string* body = body_of(operation)) body_ = std::move(*body);
    inquiry_.start(queue, operation, body_.size());
  }

 private:
  http::BodyRead read_body(size_t most) override {
    Slice piece = Slice::copy_of(std::string_view(body_).substr(sent_, most));
    sent_ += piece.size();
    return {http::BodyRead::Kind::data, std::move(piece)};
  }
  void rewind_body() override { sent_ = 0; }
  size_t credit(size_t wanted) override { return wanted; }
  void on_body(Slice bytes, bool is_last) override {
    if (std::string* body = body_of(*answer_)) *body += bytes.view();
    if (is_last) loop_.defer(ending_);
  }
  void on_reply(Reply reply, uint64_t body_size) override {
    answer_ = std::move(reply);
    if (body_size == 0) loop_.defer(ending_);
  }
  void on_failed(const Error& error) override {
    answer_ = error;
    loop_.defer(ending_);
  }

  // This goes first, since `done` may destroy the desk.
  void end() {
    const Desk::Done done = std::move(done_);
    Result<Reply> answer = std::move(answer_);
    home_.remove_if([this](const Errand& errand) { return &errand == this; });
    done(std::move(answer));
  }

  io::Loop& loop_;
  std::list<Errand>& home_;
  Desk::Done done_;
  std::string body_;
  size_t sent_ = 0;
  Result<Reply> answer_ = Reply();
  Inquiry inquiry_;
  io::Deferred ending_{Callback::to<&Errand::end>(this)};
};

}  // namespace

class RemoteDesk::State {
 public:
  explicit State(io::Loop& loop) : links(loop) {}

  Links links;
  std::list<Errand> errands;
};

RemoteDesk::RemoteDesk(io::Loop& loop, os::SharedFd door_outside) : state_(std::make_unique<State>(loop)) {
  state_->links.door = std::move(door_outside);
}

RemoteDesk::~RemoteDesk() = default;

void RemoteDesk::perform(std::string_view queue, Operation operation, Done done) {
  state_->errands.emplace_back(state_->links, state_->errands, std::move(done))
      .start(queue, std::move(operation));
}

}  // namespace proxyd::jobs
