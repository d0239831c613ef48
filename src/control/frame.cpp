#include "control/frame.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <span>

namespace proxyd::control {
namespace {

constexpr uint32_t kMagic = 0x31445850;  // "PXD1"
constexpr size_t kBatch = 253;           // the kernel's most descriptors in one call

struct alignas(cmsghdr) Ancillary {
  std::array<char, CMSG_SPACE(kBatch * sizeof(int))> bytes{};
};

size_t batches_for(size_t descriptors) { return (descriptors + kBatch - 1) / kBatch; }

ssize_t send_bytes(int socket, std::string_view bytes) {
  return ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

ssize_t send_batch(int socket, std::span<const os::SharedFd> batch) {
  char carrier = 0;
  iovec part{&carrier, 1};
  Ancillary ancillary;
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = ancillary.bytes.data(),
                 .msg_controllen = CMSG_SPACE(batch.size() * sizeof(int))};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  rights->cmsg_len = CMSG_LEN(batch.size() * sizeof(int));
  for (size_t i = 0; i < batch.size(); ++i) {
    const int fd = batch[i]->get();
    std::memcpy(CMSG_DATA(rights) + i * sizeof fd, &fd, sizeof fd);
  }
  return ::sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

// The kernel closes descriptors that are not `wanted`.
ssize_t receive(int socket, std::span<char> room, bool wanted, std::vector<os::SharedFd>& descriptors) {
  iovec part{room.data(), room.size()};
  Ancillary ancillary;
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = ancillary.bytes.data(),
                 .msg_controllen = wanted ? ancillary.bytes.size() : 0};
  const ssize_t size = ::recvmsg(socket, &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
  const cmsghdr* rights = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return size;
  for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
    int fd = -1;
    std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
    descriptors.push_back(os::share(os::Fd(fd)));
  }
  return size;
}

}  // namespace

FrameWriter::FrameWriter(Message message)
    : payload_(std::move(message.payload)), descriptors_(std::move(message.descriptors)) {
  const std::string fields = message.fields.dump();
  const FrameHeader header{kMagic, static_cast<uint32_t>(descriptors_.size()),
                           static_cast<uint32_t>(fields.size()),
                           static_cast<uint32_t>(payload_ ? payload_->size() : 0)};
  front_.resize(sizeof header + batches_for(descriptors_.size()));
  std::memcpy(front_.data(), &header, sizeof header);
  front_ += fields;
}

Result<bool> FrameWriter::write_to(int socket) {
  const size_t total = front_.size() + (payload_ ? payload_->size() : 0);
  while (bytes_sent_ < total) {
    const ssize_t sent = send_some(socket);
    if (sent < 0 && errno == EAGAIN) return false;
    if (sent < 0) return system_error("cannot send", errno);
    bytes_sent_ += sent;
  }
  return true;
}

ssize_t FrameWriter::send_some(int socket) {
  if (bytes_sent_ >= front_.size()) {
    return send_bytes(socket, std::string_view(*payload_).substr(bytes_sent_ - front_.size()));
  }
  const std::string_view unsent = std::string_view(front_).substr(bytes_sent_);
  const size_t batch = std::min(kBatch, descriptors_.size() - descriptors_sent_);
  if (batch == 0) return send_bytes(socket, unsent);
  if (bytes_sent_ < sizeof(FrameHeader)) {
    return send_bytes(socket, unsent.substr(0, sizeof(FrameHeader) - bytes_sent_));
  }
  const ssize_t sent = send_batch(socket, std::span(descriptors_).subspan(descriptors_sent_, batch));
  if (sent > 0) descriptors_sent_ += batch;
  return sent;
}

Result<std::optional<Message>> FrameReader::read_from(int socket) {
  for (;;) {
    const auto full = fill(socket);
    if (!full) return full.error();
    if (!*full) return std::optional<Message>();
    if (header_) return finish();
    if (auto begun = begin_body(); !begun) return begun.error();
  }
}

Result<bool> FrameReader::fill(int socket) {
  while (filled_ < buffer_.size()) {
    const bool wanted = header_ && descriptors_.size() < header_->descriptors;
    const ssize_t size = receive(socket, std::span(buffer_).subspan(filled_), wanted, descriptors_);
    if (size < 0 && errno == EAGAIN) return false;
    if (size <= 0) return Error{"the connection was closed", EPIPE};
    filled_ += size;
  }
  return true;
}

Result<> FrameReader::begin_body() {
  FrameHeader header;
  std::memcpy(&header, buffer_.data(), sizeof header);
  if (header.magic != kMagic) return Error{"a message is not in proxyd's format"};
  const size_t bytes = size_t{header.fields_bytes} + header.payload_bytes;
  if (bytes > limits_.bytes || header.descriptors > limits_.descriptors)
    return Error{"a message is too large"};
  header_ = header;
  buffer_.resize(batches_for(header.descriptors) + bytes);
  filled_ = 0;
  return {};
}

Result<std::optional<Message>> FrameReader::finish() {
  const FrameHeader header = header_.value_or(FrameHeader());
  std::string body = std::move(buffer_);
  std::vector<os::SharedFd> descriptors = std::move(descriptors_);
  *this = FrameReader(limits_);

  const size_t carriers = batches_for(header.descriptors);
  auto fields = Json::parse(std::string_view(body).substr(carriers, header.fields_bytes));
  if (!fields) return Error{"a message is malformed"};
  Message message{std::move(*fields)};
  if (header.payload_bytes > 0) {
    body.erase(0, carriers + header.fields_bytes);
    message.payload = std::make_shared<const std::string>(std::move(body));
  }
  if (descriptors.size() == header.descriptors) message.descriptors = std::move(descriptors);
  return std::optional(std::move(message));
}

}  // namespace proxyd::control
