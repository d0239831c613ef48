#include "protocol/http1/writer.h"

#include <cstring>

namespace proxyd::http1 {
namespace {

// An upper bound on the punctuation and fields that this file adds to a head.
constexpr size_t kFixedText = 192;
constexpr size_t kLongestNumber = 20;
// With this much room, a small body lands right after its head, and the two are sent as one run.
constexpr size_t kUsualRoom = 2 * kKiB;

// Copies from one to two times `Size` bytes, as two moves that may overlap.
template <size_t Size>
void copy_ends(char* out, std::string_view text) {
  std::memcpy(out, text.data(), Size);
  std::memcpy(out + text.size() - Size, text.data() + text.size() - Size, Size);
}

// Returns the end of the copy. Most of a head's pieces are too short to be worth a call.
[[gnu::always_inline]] inline char* put(char* out, std::string_view text) {
  const size_t size = text.size();
  if (size > 32) {
    std::memcpy(out, text.data(), size);
  } else if (size >= 16) {
    copy_ends<16>(out, text);
  } else if (size >= 8) {
    copy_ends<8>(out, text);
  } else if (size >= 4) {
    copy_ends<4>(out, text);
  } else if (size >= 2) {
    copy_ends<2>(out, text);
  } else if (size == 1) {
    *out = text.front();
  }
  return out + size;
}

char* put_fields(char* out, const http::Fields& fields) {
  for (const http::Field& field : fields) {
    out = put(put(out, field.name), ": ");
    out = put(put(out, field.value), "\r\n");
  }
  return out;
}

// Writes contiguous text of a bounded size, and commits it when destroyed.
class HeadWriter : Pinned {
 public:
  HeadWriter(Chain& out, size_t most)
      : out_(out),
        begin_(out.reserve(out.empty() ? std::max(most, kUsualRoom) : most).data()),
        end_(begin_) {}
  ~HeadWriter() { out_.commit(end_ - begin_); }

  [[gnu::always_inline]] HeadWriter& operator<<(std::string_view text) {
    end_ = put(end_, text);
    return *this;
  }

  HeadWriter& operator<<(const http::Fields& fields) {
    end_ = put_fields(end_, fields);
    return *this;
  }

  void put_framing(const http::Framing& framing, Delimiter delimiter) {
    if (delimiter == Delimiter::chunks) *this << "Transfer-Encoding: chunked\r\n";
    if (!framing.content_length) return;
    *this << "Content-Length: ";
    end_ = std::to_chars(end_, end_ + kLongestNumber, *framing.content_length).ptr;
    *this << "\r\n";
  }

 private:
  Chain& out_;
  char* begin_;
  char* end_;
};

size_t size_of(const http::Fields& fields) {
  size_t size = 0;
  for (const http::Field& field : fields) size += field.name.size() + field.value.size() + 4;
  return size;
}

}  // namespace

Delimiter delimiter_of(const http::RequestHead& head) {
  return head.framing.has_body && !head.framing.content_length ? Delimiter::chunks : Delimiter::length;
}

void write_request_head(Chain& out, const http::RequestHead& head, std::string_view default_authority,
                        bool keep_alive) {
  const std::string_view authority = head.authority.empty() ? default_authority : head.authority;
  HeadWriter text(
      out, kFixedText + head.method.size() + head.target.size() + authority.size() + size_of(head.fields));
  text << head.method << " " << head.target << " HTTP/1.1\r\nHost: " << authority << "\r\n" << head.fields;
  text.put_framing(head.framing, delimiter_of(head));
  if (!head.upgrade_offer().empty()) {
    // uvicorn ends an offer at its head. If it declines, only `close` keeps it from running the body as the
    // next request.
    text << "Connection: Upgrade" << (head.framing.has_body ? ", close\r\n" : "\r\n");
  } else if (head.accepts_trailers) {
    text << "TE: trailers\r\nConnection: TE" << (keep_alive ? "\r\n" : ", close\r\n");
  } else if (!keep_alive) {
    text << "Connection: close\r\n";
  }
  text << "\r\n";
}

void write_response_head(Chain& out, const http::ResponseHead& head, Delimiter delimiter,
                         Persistence persistence) {
  HeadWriter text(out, kFixedText + head.reason.size() + size_of(head.fields));
  text << "HTTP/1.1 " << Digits(head.status).view() << " " << head.reason << "\r\n" << head.fields;
  text.put_framing(head.framing, delimiter);
  const std::string_view option = persistence == Persistence::close ? "close" : "keep-alive";
  if (head.fields.find(http::FieldId::upgrade) != nullptr) {
    text << "Connection: Upgrade";
    if (persistence != Persistence::implied) text << ", " << option;
    text << "\r\n";
  } else if (persistence != Persistence::implied) {
    text << "Connection: " << option << "\r\n";
  }
  text << "\r\n";
}

void write_data(Chain& out, Slice bytes, Delimiter delimiter) {
  if (bytes.empty()) return;
  if (delimiter == Delimiter::chunks) {
    out.append(Digits(bytes.size(), 16).view());
    out.append("\r\n");
  }
  // A large piece is written only when the kernel has room for it, so it will not pin its block for long.
  if (bytes.size() > kSmallSize) {
    out.link(std::move(bytes));
  } else {
    out.append(std::move(bytes));
  }
  if (delimiter == Delimiter::chunks) out.append("\r\n");
}

void write_end(Chain& out, const http::Fields& trailers, Delimiter delimiter) {
  if (delimiter == Delimiter::chunks)
    HeadWriter(out, kFixedText + size_of(trailers)) << "0\r\n" << trailers << "\r\n";
}

}  // namespace proxyd::http1
