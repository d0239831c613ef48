#include "handlers/compress/encoder.h"

#define ZLIB_CONST
#include <brotli/encode.h>
#include <libdeflate.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "core/base/units.h"

namespace proxyd::compress {
namespace {

constexpr int kFewestWindowBits = 11;
constexpr int kMostWindowBits = 17;
constexpr int kMostGzipWindowBits = 15;

using Scratch = std::array<char, 16 * kKiB>;

// Writes gzip's header and trailer around raw deflate blocks. libdeflate is over twice as fast as zlib, but
// has no history and can only write the last blocks of a stream, so zlib writes the others.
class GzipEncoder final : public Encoder {
 public:
  explicit GzipEncoder(int window_bits) : window_bits_(window_bits) {}

  bool write(std::string_view input, FlushMode mode, std::string& output) override {
    if (!std::exchange(has_begun_, true)) output += kHeader;
    if (!input.empty()) checksum_ = libdeflate_crc32(checksum_, input.data(), input.size());
    size_ += static_cast<uint32_t>(input.size());
    const bool is_last = mode == FlushMode::finish;
    if (!(is_last && !stream_ ? write_last_blocks(input, output) : write_blocks(input, mode, output)))
      return false;
    if (mode != FlushMode::keep_history) stream_.reset();
    if (is_last) write_trailer(output);
    return true;
  }

 private:
  struct StreamDeleter {
    void operator()(z_stream* stream) const {
      deflateEnd(stream);
      delete stream;
    }
  };

  // Deflate, with no name and no time, from Unix.
  static constexpr std::string_view kHeader{"\x1f\x8b\x08\0\0\0\0\0\0\x03", 10};
  static constexpr int kLevel = 4;
  // This makes zlib's hash tables as large as its window buffers, as its defaults do.
  static constexpr int kMemoryLevelBelowWindow = 7;

  static bool write_last_blocks(std::string_view input, std::string& output) {
    static thread_local std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> shared{
        nullptr, &libdeflate_free_compressor};
    if (!shared) shared.reset(libdeflate_alloc_compressor(kLevel));
    if (!shared) return false;
    const size_t start = output.size();
    const size_t room = libdeflate_deflate_compress_bound(shared.get(), input.size());
    output.resize(start + room);
    const size_t size =
        libdeflate_deflate_compress(shared.get(), input.data(), input.size(), output.data() + start, room);
    output.resize(start + size);
    return size > 0;
  }

  bool write_blocks(std::string_view input, FlushMode mode, std::string& output) {
    if (!stream_) {
      const int bits = mode == FlushMode::keep_history
                           ? window_bits_
                           : EncoderParams(http::Coding::gzip, input.size()).window_bits;
      stream_.reset(new z_stream{});
      // A negative window asks for raw blocks.
      if (deflateInit2(stream_.get(), kLevel, Z_DEFLATED, -bits, bits - kMemoryLevelBelowWindow,
                       Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    }
    stream_->next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_->avail_in = static_cast<uInt>(input.size());
    Scratch scratch;
    do {
      stream_->next_out = reinterpret_cast<Bytef*>(scratch.data());
      stream_->avail_out = static_cast<uInt>(scratch.size());
      if (deflate(stream_.get(), mode == FlushMode::finish ? Z_FINISH : Z_SYNC_FLUSH) == Z_STREAM_ERROR)
        return false;
      output.append(scratch.data(), scratch.size() - stream_->avail_out);
    } while (stream_->avail_out == 0);
    return true;
  }

  void write_trailer(std::string& output) const {
    for (const uint32_t number : {checksum_, size_}) {
      for (int shift = 0; shift < 32; shift += 8) output += static_cast<char>(number >> shift);
    }
  }

  int window_bits_;
  std::unique_ptr<z_stream, StreamDeleter> stream_;
  uint32_t checksum_ = 0;
  uint32_t size_ = 0;  // modulo 4 GiB, as the trailer has it
  bool has_begun_ = false;
};

// Without history, each write has a state of its own, which is told where in the stream it takes over.
class BrotliEncoder final : public Encoder {
 public:
  explicit BrotliEncoder(int window_bits) : window_bits_(static_cast<uint32_t>(window_bits)) {}

  bool write(std::string_view input, FlushMode mode, std::string& output) override {
    // A stream's header must be written once, and only the offset tells the next state that it has been.
    if (input.empty() && mode != FlushMode::finish) return true;
    if (!state_ && !make_state()) return false;
    const auto operation = mode == FlushMode::finish ? BROTLI_OPERATION_FINISH : BROTLI_OPERATION_FLUSH;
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
    offset_ = static_cast<uint32_t>(std::min<uint64_t>(offset_ + input.size(), kLargestOffset));
    if (mode != FlushMode::keep_history) state_.reset();
    return true;
  }

 private:
  static constexpr uint32_t kQuality = 4;
  // Every offset beyond the window means the same.
  static constexpr uint32_t kLargestOffset = 1U << kMostWindowBits;

  bool make_state() {
    state_.reset(BrotliEncoderCreateInstance(nullptr, nullptr, nullptr));
    if (!state_) return false;
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_QUALITY, kQuality);
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_LGWIN, window_bits_);
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_STREAM_OFFSET, offset_);
    return true;
  }

  uint32_t window_bits_;
  uint32_t offset_ = 0;
  std::unique_ptr<BrotliEncoderState, decltype(&BrotliEncoderDestroyInstance)> state_{
      nullptr, &BrotliEncoderDestroyInstance};
};

// libzstd can do without history only by making each write a frame of its own. RFC 8878 allows that, but some
// clients take the end of the first frame for the end of the body. So without history, this writes one frame
// of raw blocks, which are not compressed.
class ZstdEncoder final : public Encoder {
 public:
  explicit ZstdEncoder(int window_bits) : window_bits_(window_bits) {}

  bool write(std::string_view input, FlushMode mode, std::string& output) override {
    if (is_raw_ || mode == FlushMode::drop_history) return write_raw_blocks(input, mode, output);
    if (!context_ && mode == FlushMode::finish) return write_frame(input, output);
    if (!context_) context_ = make_context(window_bits_);
    if (!context_) return false;
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    Scratch scratch;
    size_t unflushed = 0;
    do {
      ZSTD_outBuffer out{scratch.data(), scratch.size(), 0};
      unflushed = ZSTD_compressStream2(context_.get(), &out, &in,
                                       mode == FlushMode::finish ? ZSTD_e_end : ZSTD_e_flush);
      if (ZSTD_isError(unflushed) != 0) return false;
      output.append(scratch.data(), out.pos);
    } while (in.pos < in.size || unflushed > 0);
    return true;
  }

 private:
  using Context = std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>;

  static constexpr int kLevel = 3;
  // The magic number, no optional field, and a window of 128 KiB.
  static constexpr std::string_view kRawHeader{"\x28\xb5\x2f\xfd\0\x38", 6};
  static constexpr size_t kLargestBlock = 128 * kKiB;

  static Context make_context(int window_bits) {
    Context context{ZSTD_createCCtx(), &ZSTD_freeCCtx};
    if (!context) return context;
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, kLevel);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_windowLog, window_bits);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_hashLog, window_bits - 2);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_chainLog, window_bits - 2);
    return context;
  }

  static bool write_frame(std::string_view input, std::string& output) {
    static thread_local Context shared{nullptr, &ZSTD_freeCCtx};
    if (!shared) shared = make_context(kMostWindowBits);
    if (!shared) return false;
    const size_t start = output.size();
    const size_t room = ZSTD_compressBound(input.size());
    output.resize(start + room);
    const size_t size = ZSTD_compress2(shared.get(), output.data() + start, room, input.data(), input.size());
    if (ZSTD_isError(size) != 0) return false;
    output.resize(start + size);
    return true;
  }

  bool write_raw_blocks(std::string_view input, FlushMode mode, std::string& output) {
    if (!std::exchange(is_raw_, true)) output += kRawHeader;
    do {
      const std::string_view block = input.substr(0, kLargestBlock);
      input.remove_prefix(block.size());
      const bool is_last = input.empty() && mode == FlushMode::finish;
      const size_t header = block.size() << 3U | (is_last ? 1U : 0U);
      for (int shift = 0; shift < 24; shift += 8) output += static_cast<char>(header >> shift);
      output += block;
    } while (!input.empty());
    return true;
  }

  int window_bits_;
  bool is_raw_ = false;
  Context context_{nullptr, &ZSTD_freeCCtx};
};

int window_bits_for(http::Coding coding, std::optional<uint64_t> body_size) {
  const int most = coding == http::Coding::gzip ? kMostGzipWindowBits : kMostWindowBits;
  return body_size ? std::clamp(static_cast<int>(std::bit_width(*body_size)), kFewestWindowBits, most) : most;
}

}  // namespace

EncoderParams::EncoderParams(http::Coding chosen, std::optional<uint64_t> body_size)
    : coding(chosen), window_bits(window_bits_for(chosen, body_size)), size(body_size) {}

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
