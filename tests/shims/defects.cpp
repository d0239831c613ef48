// Commits the bug that its argument names, so that a test can check that the sanitizer's report arrives.
#include <unistd.h>

#include <climits>
#include <string_view>
#include <thread>

namespace {

volatile int number = INT_MAX;
int* volatile block = nullptr;

void count_down() { number = number - 1; }

}  // namespace

int main(int argc, char** argv) {
  const std::string_view defect = argc > 1 ? argv[1] : "";
  constexpr uid_t kNobody = 65534;
  if (geteuid() == 0 && setuid(kNobody) != 0) return 2;  // as a worker does
  if (defect == "overflow") number = number + 1;
  if (defect == "overrun") {
    block = new int[1];
    number = block[1];
  }
  if (defect == "leak") {
    for (int count = 0; count < 100; ++count) block = new int;
  }
  if (defect == "race") {
    const std::jthread first(count_down);
    const std::jthread second(count_down);
  }
}
