#include "frontend/listener.h"

#include "support/loops.h"
#include "support/sockets.h"

namespace proxyd::test {
namespace {

class Listeners : public OnEachLoop {
 protected:
  frontend::Listener listen_with(io::Loop& own_loop) {
    return {own_loop,
            os::Fd(dup(socket.fd.get())),
            "test",
            [this](os::Fd /*connection*/) { ++accepted; },
            [] { return false; },
            [](int /*socket*/) { return false; }};
  }

  Listener socket;
  int accepted = 0;
};

// An io_uring accept stays pending until the loop's next turn, and the kernel wakes only the first waiter.
TEST_P(Listeners, AConnectionThatComesDuringAHandOverIsNotStranded) {
  frontend::Listener retiring = listen_with(*loop);
  loop->turn({});
  const std::unique_ptr<io::Loop> next_loop = std::move(*io::make_epoll_loop());
  const frontend::Listener successor = listen_with(*next_loop);

  bool closed = false;
  retiring.close(/*take_queued=*/false, [&] { closed = true; });
  const os::Fd client = socket.dial();
  EXPECT_TRUE(run_until(*loop, [&] { return closed; }));
  EXPECT_TRUE(run_until(*next_loop, [&] { return accepted == 1; }));
}

INSTANTIATE_TEST_SUITE_P(Loops, Listeners, both_loops(), loop_name);

}  // namespace
}  // namespace proxyd::test
