#include <random>
#include <thread>

#include "services/balance/support.h"

namespace proxyd::balance {
namespace {

// A naive model of one server, and a queue of one address's requests that never leave.
struct Model {
  struct Entry {
    SlotRequest slot_request;
    size_t number;
    State state = State::waiting;
  };

  std::vector<Entry*> queue() {
    std::vector<Entry*> waiting;
    for (Entry& entry : entries) {
      if (entry.state == State::waiting) waiting.push_back(&entry);
    }
    std::ranges::sort(waiting, {}, [&](const Entry* entry) {
      return std::tuple(entry->slot_request.priority, !entry->slot_request.is_retry, entry->number);
    });
    return waiting;
  }
  size_t in_use() const { return std::ranges::count(entries, State::granted, &Entry::state); }

  void ask(const SlotRequest& slot_request, size_t number) {
    const std::vector<Entry*> waiting = queue();
    Entry entry{slot_request, number};
    if (in_use() >= slots && !slot_request.is_retry && waiting.size() >= places) {
      const bool pushes = !waiting.empty() && waiting.back()->slot_request.priority > slot_request.priority;
      (pushes ? waiting.back()->state : entry.state) = pushes ? State::evicted : State::queue_full;
    }
    entries.push_back(entry);
  }
  void serve() {
    for (Entry* entry : queue()) {
      if (in_use() < slots) entry->state = State::granted;
    }
  }

  std::vector<Entry> entries;
  uint32_t slots = 1;
  uint32_t places = 100;
};

void play(uint32_t seed) {
  std::mt19937 random(seed);
  const auto below = [&](size_t end) { return static_cast<uint32_t>(random() % end); };
  Scene scene;
  scene.settings.queue.order = config::QueueOrder::adaptive;
  scene.configure();
  Model model;
  for (int step = 0; step < 2000; ++step) {
    scene.now += 1ms * below(100);
    if (const uint32_t dice = below(100); dice < 50) {
      const SlotRequest slot_request{.priority = static_cast<Priority>(below(3)), .is_retry = below(10) == 0};
      model.ask(slot_request, scene.requests.size());
      scene.ask(slot_request);
    } else if (dice < 94 && !model.entries.empty()) {
      const auto entry = model.entries.begin() + below(model.entries.size());
      scene.requests[entry->number].handle.release(scene.now);
      model.entries.erase(entry);
    } else if (dice < 97) {
      ipc::unregister_worker(scene.master.worker_table(),
                             scene.master.add_worker(9));  // so that all is rebuilt
    } else {
      scene.settings.slots = config::Slots::fixed(model.slots = below(5) == 0 ? kUnlimited : 1 + below(4));
      scene.settings.queue.size = model.places = below(10);
      scene.configure();
    }
    model.serve();
    scene.poll();
    for (const Model::Entry& entry : model.entries)
      ASSERT_EQ(scene.requests[entry.number].state(), entry.state) << "step " << step;
    std::erase_if(model.entries, [](const Model::Entry& entry) { return entry.state > State::granted; });
    ASSERT_EQ(scene.stats().in_use, model.in_use());
    ASSERT_EQ(scene.stats().waiting, model.queue().size());
  }
}

TEST(Model, AgreesOnRandomHistories) {
  for (uint32_t seed = 0; seed < 10; ++seed) ASSERT_NO_FATAL_FAILURE(play(seed)) << "seed " << seed;
}

TEST(Race, NoRequestSlipsPastADrain) {
  Scene scene;
  scene.settings.slots = config::Slots::fixed(kUnlimited);
  scene.configure();
  std::atomic<uint64_t> served = 0;
  const std::jthread traffic([&](const std::stop_token& stop) {
    for (Request request; !stop.stop_requested(); request.handle.release(scene.now)) {
      scene.shared(1).request(request.handle, {}, scene.now);
      if (request.state() == State::granted) ++served;
    }
  });
  while (served == 0) std::this_thread::yield();
  for (int round = 0; round < 3000; ++round) {
    scene.shared().set_drained("127.0.0.1:1", true, scene.now);
    const bool idle = scene.server(1).in_use == 0;
    const uint64_t before = served;
    scene.stats();
    ASSERT_TRUE(!idle || served == before);
    scene.shared().set_drained("127.0.0.1:1", false, scene.now);
  }
}

}  // namespace
}  // namespace proxyd::balance
