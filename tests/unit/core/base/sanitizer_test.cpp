#include "core/base/sanitizer.h"

#include <gtest/gtest.h>

#include <memory>

#include "core/base/arena.h"
#include "core/base/recycler.h"
#include "core/base/slice.h"

namespace proxyd {
namespace {

// Each of these mistakes would go unseen if a pool hid its memory from AddressSanitizer.
class PoolDeathTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!kUnderAsan) GTEST_SKIP() << "needs AddressSanitizer";
  }

  static char read(const volatile char* byte) { return *byte; }
};

TEST_F(PoolDeathTest, ASlicesBytesAreGoneWithItsLastCopy) {
  Slice slice = Slice::copy_of("abc");
  Slice copy = slice;
  const char* const bytes = slice.view().data();
  slice = {};
  EXPECT_EQ(read(bytes), 'a');
  copy = {};
  const Slice next = Slice::copy_of("xyz");
  EXPECT_DEATH(read(bytes), "heap-use-after-free");
}

TEST_F(PoolDeathTest, APooledObjectIsGoneOnceDeleted) {
  struct Thing : Pooled {
    char letter = 'a';
  };
  auto thing = std::make_unique<Thing>();
  const char* const letter = &thing->letter;
  thing.reset();
  thing = std::make_unique<Thing>();
  EXPECT_DEATH(read(letter), "heap-use-after-free");
}

TEST_F(PoolDeathTest, AnArenaGivesNoMoreThanWasAskedFor) {
  InlineArena<64> arena;
  for (const size_t size : {5, 100}) {  // in its own room, then in a block
    const std::string_view text = arena.copy(std::string(size, 'a'));
    EXPECT_EQ(read(&text.back()), 'a');
    EXPECT_DEATH(read(text.data() + size), "use-after-poison");
  }
}

}  // namespace
}  // namespace proxyd
