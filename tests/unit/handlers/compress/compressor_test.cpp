#include "handlers/compress/compressor.h"

#include <gtest/gtest.h>
#include <malloc.h>
#include <zstd.h>

#include <future>
#include <random>

#include "core/base/sanitizer.h"
#include "core/base/text.h"

namespace proxyd::compress {
namespace {

using http::Coding;

std::string prose(size_t size) {
  std::minstd_rand random(1);
  std::string text;
  while (text.size() < size) text += concat("word", random() % 5000, ' ');
  text.resize(size);
  return text;
}

size_t heap_in_use() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

class CompressorTest : public testing::Test {
 protected:
  void on_change() { output_ += compressor_.take_output().view(); }

  void expect_round_trip(const std::string& text) {
    for (size_t at = 0; at < text.size(); at += 50'000) {
      compressor_.add(Slice::copy_of(text.substr(at, 50'000)));
      loop_->turn({});
    }
    compressor_.end();
    while (!compressor_.is_finished()) loop_->turn(std::chrono::milliseconds(10));
    std::string decoded(text.size(), '\0');
    EXPECT_EQ(ZSTD_decompress(decoded.data(), decoded.size(), output_.data(), output_.size()), text.size());
    EXPECT_TRUE(decoded == text);
  }

  std::unique_ptr<io::Loop> loop_ = std::move(*io::make_epoll_loop());
  io::ThreadPool pool_{*loop_, "cpu", {.max_threads = 1, .queue = 0}};
  spool::MemoryBudget memory_;
  UsageTracker histories_;
  Compressor compressor_{*loop_,
                         pool_,
                         memory_,
                         histories_,
                         EncoderParams(Coding::zstd, {}),
                         Callback::to<&CompressorTest::on_change>(this)};
  std::string output_;
};

TEST_F(CompressorTest, SmallBodiesStayOnTheLoop) {
  expect_round_trip(prose(1000));
  EXPECT_EQ(pool_.threads(), 0U);
}

TEST_F(CompressorTest, LargeBodiesGoToThePoolInOrder) {
  expect_round_trip(prose(2 * kMiB));
  EXPECT_EQ(pool_.threads(), 1U);
}

TEST_F(CompressorTest, AFullPoolLosesNothing) {
  std::promise<void> release;
  const io::Task blocker = pool_.submit([released = release.get_future().share()] { released.wait(); }, {});
  expect_round_trip(prose(kMiB));
  release.set_value();
}

TEST(Compressor, WithoutRoomForHistoryASlowZstdBodyIsNotHeldBackAndIsOneFrame) {
  const std::unique_ptr<io::Loop> loop = std::move(*io::make_epoll_loop());
  io::ThreadPool pool(*loop, "cpu", {.max_threads = 1, .queue = 0});
  spool::MemoryBudget memory;
  UsageTracker histories;
  memory.set_limit({256 * kKiB});
  const std::string text = prose(60 * kKiB);
  struct {
    void on_change() { output += compressor->take_output().view(); }
    Compressor* compressor = nullptr;
    std::string output;
  } listener;
  Compressor compressor(*loop, pool, memory, histories, EncoderParams(Coding::zstd, text.size()),
                        Callback::to<&decltype(listener)::on_change>(&listener));
  listener.compressor = &compressor;
  ASSERT_TRUE(compressor.reserve(/*has_alternative=*/false));
  compressor.add(Slice::copy_of(text.substr(0, 1000)));
  const Instant deadline = loop->now() + std::chrono::seconds(20);
  while (listener.output.empty() && loop->now() < deadline) loop->turn(std::chrono::milliseconds(10));
  EXPECT_GT(listener.output.size(), 1000U);
  compressor.add(Slice::copy_of(text.substr(1000)));
  compressor.end();
  while (!compressor.is_finished()) loop->turn(std::chrono::milliseconds(10));
  const std::string& output = listener.output;
  EXPECT_EQ(ZSTD_findFrameCompressedSize(output.data(), output.size()), output.size());
  std::string decoded(text.size(), '\0');
  EXPECT_EQ(ZSTD_decompress(decoded.data(), decoded.size(), output.data(), output.size()), text.size());
  EXPECT_TRUE(decoded == text);
  memory.set_limit(ByteSize::unlimited());
}

TEST(Encoder, HoldsAlmostNothingWithoutHistory) {
  if (kUnderAsan || kUnderTsan) GTEST_SKIP() << "a sanitizer brings its own allocator";
  const std::string text = prose(100 * kKiB);
  for (const Coding coding : {Coding::gzip, Coding::br, Coding::zstd}) {
    std::string output;
    output.reserve(2 * text.size());
    const size_t before = heap_in_use();
    const std::unique_ptr<Encoder> encoder = make_encoder(EncoderParams(coding, {}));
    ASSERT_TRUE(encoder->write(text, FlushMode::drop_history, output));
    EXPECT_LE(heap_in_use(), before + 16 * kKiB) << http::name_of(coding);
  }
}

TEST(EncoderParams, CoversWhatTheEncoderHolds) {
  if (kUnderAsan || kUnderTsan) GTEST_SKIP() << "a sanitizer brings its own allocator";
  for (const Coding coding : {Coding::gzip, Coding::br, Coding::zstd}) {
    for (const size_t size : {size_t{300}, 20 * kKiB, 100 * kKiB, kMiB}) {
      const std::string text = prose(size);
      std::string output;
      output.reserve(2 * size);
      const EncoderParams params(coding, size);
      const size_t before = heap_in_use();
      const std::unique_ptr<Encoder> encoder = make_encoder(params);
      for (size_t at = 0; at < size; at += kBulkSize)
        ASSERT_TRUE(
            encoder->write(std::string_view(text).substr(at, kBulkSize), FlushMode::keep_history, output));
      EXPECT_LE(heap_in_use(), before + params.state_size()) << http::name_of(coding) << ' ' << size;
    }
  }
}

}  // namespace
}  // namespace proxyd::compress
