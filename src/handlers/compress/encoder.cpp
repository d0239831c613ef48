#include "handlers/compress/encoder.h"

#define ZLIB_CONST
#include <brotli/encode.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <bit>

#include "core/base/units.h"

namespace proxyd::compress {
namespace {

constexpr int kFewestWindowBits = 11;
constexpr int kMostWindowBits = 17;
constexpr int kMostGzipWindowBits = 15;

using Scratch = std::array<char, 16 * kKiB>;

template <class Mode>
Mode select(Then then, Mode more, Mode flush, Mode finish) {
  if (then == Then::more) return more;
  return then == Then::flush ? flush : finish;
}

class Gzip final : public Encoder {
 public:
  explicit Gzip(int window_bits)
      : ready_(deflateInit2(&stream_, kLevel, Z_DEFLATED, window_bits + kGzipWrapper,
                            window_bits - kMemoryLevelBelowWindow, Z_DEFAULT_STRATEGY) == Z_OK) {}
  ~Gzip() override { deflateEnd(&stream_); }

  bool write(std::string_view input, Then then, std::string& output) override {
    if (!ready_) return false;
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    Scratch scratch;
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(scratch.data());
      stream_.avail_out = static_cast<uInt>(scratch.size());
      if (deflate(&stream_, select(then, Z_NO_FLUSH, Z_SYNC_FLUSH, Z_FINISH)) == Z_STREAM_ERROR) return false;
      output.append(scratch.data(), scratch.size() - stream_.avail_out);
    } while (stream_.avail_out == 0);
    return true;
  }

 private:
  static constexpr int kLevel = 4;
  static constexpr int kGzipWrapper = 16;
  // Makes the tables as large as the window's buffers, as zlib's defaults do.
  static constexpr int kMemoryLevelBelowWindow = 7;

  z_stream stream_{};
  bool ready_;
};

class Brotli final : public Encoder {
 public:
  explicit Brotli(int window_bits) {
    if (!state_) return;
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_QUALITY, kQuality);
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_LGWIN, static_cast<uint32_t>(window_bits));
  }

  bool write(std::string_view input, Then then, std::string& output) override {
    if (!state_) return false;
    const auto operation =
        select(then, BROTLI_OPERATION_PROCESS, BROTLI_OPERATION_FLUSH, BROTLI_OPERATION_FINISH);
    const auto* next = reinterpret_cast<const uint8_t*>(input.data());
    size_t left = input.size();
    // The operation is complete only once a call has nothing to give.
    for (bool gave = true; gave || left > 0;) {
      size_t room = 0;
      if (!BrotliEncoderCompressStream(state_.get(), operation, &left, &next, &room, nullptr, nullptr))
        return false;
      size_t size = 0;
      const uint8_t* bytes = BrotliEncoderTakeOutput(state_.get(), &size);
      gave = size > 0;
      if (gave) output.append(reinterpret_cast<const char*>(bytes), size);
    }
    return true;
  }

 private:
  static constexpr uint32_t kQuality = 4;

  std::unique_ptr<BrotliEncoderState, decltype(&BrotliEncoderDestroyInstance)> state_{
      BrotliEncoderCreateInstance(nullptr, nullptr, nullptr), &BrotliEncoderDestroyInstance};
};

class Zstd final : public Encoder {
 public:
  explicit Zstd(int window_bits) {
    if (!context_) return;
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, kLevel);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_windowLog, window_bits);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_hashLog, window_bits - 2);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_chainLog, window_bits - 2);
  }

  bool write(std::string_view input, Then then, std::string& output) override {
    if (!context_) return false;
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    Scratch scratch;
    size_t unflushed = 0;
    do {
      ZSTD_outBuffer out{scratch.data(), scratch.size(), 0};
      unflushed = ZSTD_compressStream2(context_.get(), &out, &in,
                                       select(then, ZSTD_e_continue, ZSTD_e_flush, ZSTD_e_end));
      if (ZSTD_isError(unflushed) != 0) return false;
      output.append(scratch.data(), out.pos);
    } while (in.pos < in.size || (then != Then::more && unflushed > 0));
    return true;
  }

 private:
  static constexpr int kLevel = 3;

  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), &ZSTD_freeCCtx};
};

int window_bits_for(http::Coding coding, std::optional<uint64_t> body_size) {
  const int most = coding == http::Coding::gzip ? kMostGzipWindowBits : kMostWindowBits;
  return body_size ? std::clamp(static_cast<int>(std::bit_width(*body_size)), kFewestWindowBits, most) : most;
}

}  // namespace

Recipe::Recipe(http::Coding chosen, std::optional<uint64_t> body_size)
    : coding(chosen), window_bits(window_bits_for(chosen, body_size)) {}

size_t Recipe::state_size() const {
  const size_t window = size_t{1} << window_bits;
  if (coding == http::Coding::gzip) return 8 * kKiB + 8 * window;
  return coding == http::Coding::br ? 640 * kKiB + 16 * window : 64 * kKiB + 9 * window;
}

std::unique_ptr<Encoder> make_encoder(const Recipe& recipe) {
  if (recipe.coding == http::Coding::gzip) return std::make_unique<Gzip>(recipe.window_bits);
  if (recipe.coding == http::Coding::br) return std::make_unique<Brotli>(recipe.window_bits);
  return std::make_unique<Zstd>(recipe.window_bits);
}

}  // namespace proxyd::compress
