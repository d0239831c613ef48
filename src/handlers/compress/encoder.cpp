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
Mode library_mode(FlushMode mode, Mode none, Mode flush, Mode finish) {
  if (mode == FlushMode::none) return none;
  return mode == FlushMode::flush ? flush : finish;
}

class GzipEncoder final : public Encoder {
 public:
  explicit GzipEncoder(int window_bits)
      : ready_(deflateInit2(&stream_, kLevel, Z_DEFLATED, window_bits + kGzipWrapper,
                            window_bits - kMemoryLevelBelowWindow, Z_DEFAULT_STRATEGY) == Z_OK) {}
  ~GzipEncoder() override { deflateEnd(&stream_); }

  bool write(std::string_view input, FlushMode mode, std::string& output) override {
    if (!ready_) return false;
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    Scratch scratch;
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(scratch.data());
      stream_.avail_out = static_cast<uInt>(scratch.size());
      if (deflate(&stream_, library_mode(mode, Z_NO_FLUSH, Z_SYNC_FLUSH, Z_FINISH)) == Z_STREAM_ERROR)
        return false;
      output.append(scratch.data(), scratch.size() - stream_.avail_out);
    } while (stream_.avail_out == 0);
    return true;
  }

 private:
  static constexpr int kLevel = 4;
  static constexpr int kGzipWrapper = 16;
  // This makes zlib's hash tables as large as its window buffers, as its defaults do.
  static constexpr int kMemoryLevelBelowWindow = 7;

  z_stream stream_{};
  bool ready_;
};

class BrotliEncoder final : public Encoder {
 public:
  explicit BrotliEncoder(int window_bits) {
    if (!state_) return;
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_QUALITY, kQuality);
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_LGWIN, static_cast<uint32_t>(window_bits));
  }

  bool write(std::string_view input, FlushMode mode, std::string& output) override {
    if (!state_) return false;
    const auto operation =
        library_mode(mode, BROTLI_OPERATION_PROCESS, BROTLI_OPERATION_FLUSH, BROTLI_OPERATION_FINISH);
    const auto* next = reinterpret_cast<const uint8_t*>(input.data());
    size_t left = input.size();
    // The operation is complete only when a call produces no output.
    for (bool has_output = true; has_output || left > 0;) {
      size_t room = 0;
      if (!BrotliEncoderCompressStream(state_.get(), operation, &left, &next, &room, nullptr, nullptr))
        return false;
      size_t size = 0;
      const uint8_t* bytes = BrotliEncoderTakeOutput(state_.get(), &size);
      has_output = size > 0;
      if (has_output) output.append(reinterpret_cast<const char*>(bytes), size);
    }
    return true;
  }

 private:
  static constexpr uint32_t kQuality = 4;

  std::unique_ptr<BrotliEncoderState, decltype(&BrotliEncoderDestroyInstance)> state_{
      BrotliEncoderCreateInstance(nullptr, nullptr, nullptr), &BrotliEncoderDestroyInstance};
};

class ZstdEncoder final : public Encoder {
 public:
  explicit ZstdEncoder(int window_bits) {
    if (!context_) return;
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, kLevel);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_windowLog, window_bits);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_hashLog, window_bits - 2);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_chainLog, window_bits - 2);
  }

  bool write(std::string_view input, FlushMode mode, std::string& output) override {
    if (!context_) return false;
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    Scratch scratch;
    size_t unflushed = 0;
    do {
      ZSTD_outBuffer out{scratch.data(), scratch.size(), 0};
      unflushed = ZSTD_compressStream2(context_.get(), &out, &in,
                                       library_mode(mode, ZSTD_e_continue, ZSTD_e_flush, ZSTD_e_end));
      if (ZSTD_isError(unflushed) != 0) return false;
      output.append(scratch.data(), out.pos);
    } while (in.pos < in.size || (mode != FlushMode::none && unflushed > 0));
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

EncoderParams::EncoderParams(http::Coding chosen, std::optional<uint64_t> body_size)
    : coding(chosen), window_bits(window_bits_for(chosen, body_size)) {}

size_t EncoderParams::state_size() const {
  const size_t window = size_t{1} << window_bits;
  if (coding == http::Coding::gzip) return 8 * kKiB + 8 * window;
  return coding == http::Coding::br ? 640 * kKiB + 16 * window : 64 * kKiB + 9 * window;
}

std::unique_ptr<Encoder> make_encoder(const EncoderParams& params) {
  if (params.coding == http::Coding::gzip) return std::make_unique<GzipEncoder>(params.window_bits);
  if (params.coding == http::Coding::br) return std::make_unique<BrotliEncoder>(params.window_bits);
  return std::make_unique<ZstdEncoder>(params.window_bits);
}

}  // namespace proxyd::compress
