#include "simulation/decoder.h"

#define ZLIB_CONST
#include <brotli/decode.h>
#include <zlib.h>
#include <zstd.h>

#include <array>

#include "core/base/check.h"
#include "core/base/units.h"

namespace proxyd::sim {
namespace {

using Buffer = std::array<char, 16 * kKiB>;

// Decodes gzip with zlib.
class GzipDecoder final : public Decoder {
 public:
  GzipDecoder() { PROXYD_CHECK(inflateInit2(&stream_, MAX_WBITS + kGzipWrapper) == Z_OK); }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  bool decode(std::string_view input, std::string& output) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    Buffer buffer;
    while (!is_finished_) {
      stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
      stream_.avail_out = static_cast<uInt>(buffer.size());
      const int result = inflate(&stream_, Z_SYNC_FLUSH);
      if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) return false;
      output.append(buffer.data(), buffer.size() - stream_.avail_out);
      is_finished_ = result == Z_STREAM_END;
      if (stream_.avail_out > 0) break;
    }
    return stream_.avail_in == 0;
  }

 private:
  static constexpr int kGzipWrapper = 16;

  z_stream stream_{};
};

// Decodes br with libbrotlidec.
class BrotliDecoder final : public Decoder {
 public:
  ~BrotliDecoder() override { BrotliDecoderDestroyInstance(state_); }

  bool decode(std::string_view input, std::string& output) override {
    const auto* next = reinterpret_cast<const uint8_t*>(input.data());
    size_t left = input.size();
    Buffer buffer;
    while (!is_finished_) {
      auto* into = reinterpret_cast<uint8_t*>(buffer.data());
      size_t room = buffer.size();
      const auto result = BrotliDecoderDecompressStream(state_, &left, &next, &room, &into, nullptr);
      if (result == BROTLI_DECODER_RESULT_ERROR) return false;
      output.append(buffer.data(), buffer.size() - room);
      is_finished_ = result == BROTLI_DECODER_RESULT_SUCCESS;
      if (room > 0) break;
    }
    return left == 0;
  }

 private:
  BrotliDecoderState* state_ = BrotliDecoderCreateInstance(nullptr, nullptr, nullptr);
};

// Decodes zstd with libzstd.
class ZstdDecoder final : public Decoder {
 public:
  ~ZstdDecoder() override { ZSTD_freeDCtx(context_); }

  bool decode(std::string_view input, std::string& output) override {
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    Buffer buffer;
    while (!is_finished_) {
      ZSTD_outBuffer out{buffer.data(), buffer.size(), 0};
      const size_t result = ZSTD_decompressStream(context_, &out, &in);
      if (ZSTD_isError(result) != 0) return false;
      output.append(buffer.data(), out.pos);
      is_finished_ = result == 0;
      if (out.pos < out.size && in.pos == in.size) break;
    }
    return in.pos == in.size;
  }

 private:
  ZSTD_DCtx* context_ = ZSTD_createDCtx();
};

}  // namespace

std::unique_ptr<Decoder> Decoder::create(std::string_view coding) {
  if (coding == "gzip") return std::make_unique<GzipDecoder>();
  if (coding == "br") return std::make_unique<BrotliDecoder>();
  if (coding == "zstd") return std::make_unique<ZstdDecoder>();
  return nullptr;
}

}  // namespace proxyd::sim
