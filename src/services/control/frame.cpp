#include "services/control/frame.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>
#include <span>

#include "core/os/socket_pair.h"

namespace proxyd::control {
namespace {

constexpr uint32_t kMagic = 0x31445850;  // "PXD1"
constexpr size_t kBatch = os::kMostDescriptorsAtOnce;

size_t batches_for(size_t descriptors) { return (descriptors + kBatch - 1) / kBatch; }

ssize_t send_bytes(int socket, std::string_view bytes) {
  return ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

ssize_t send_batch(int socket, std::span<const os::SharedFd> batch) {
  std::vector<int> numbers(batch.size());
  std::ranges::transform(batch, numbers.begin(), &os::Fd::get);
  return os::send_descriptors(socket, numbers);
}

}  // namespace

FrameWriter::FrameWriter(Message message)
    : payload_(std::move(message.payload)), descriptors_(std::move(message.descriptors)) {
  const std::string fields = json::dump(*message.fields);
  const FrameHeader header{kMagic, static_cast<uint32_t>(descriptors_.size()),
                           static_cast<uint32_t>(fields.size()),
                           static_cast<uint32_t>(payload_ ? payload_->size() : 0)};
  head_.resize(sizeof header + batches_for(descriptors_.size()));
  std::memcpy(head_.data(), &header, sizeof header);
  head_ += fields;
}

Result<bool> FrameWriter::write_to(int socket) {
  const size_t total = head_.size() + (payload_ ? payload_->size() : 0);
  while (bytes_sent_ < total) {
    const ssize_t sent = send_some(socket);
    if (sent < 0 && errno == EAGAIN) return false;
    if (sent < 0) return system_error("cannot send", errno);
    bytes_sent_ += sent;
  }
  return true;
}

ssize_t FrameWriter::send_some(int socket) {
  if (bytes_sent_ >= head_.size()) {
    return send_bytes(socket, std::string_view(*payload_).substr(bytes_sent_ - head_.size()));
  }
  const std::string_view unsent = std::string_view(head_).substr(bytes_sent_);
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
    auto [size, arrived] =
        os::receive_with_descriptors(socket, std::span(buffer_).subspan(filled_), wanted ? kBatch : 0);
    if (size < 0 && errno == EAGAIN) return false;
    if (size <= 0) return Error{"the connection was closed", EPIPE};
    filled_ += size;
    for (os::Fd& fd : arrived) descriptors_.push_back(os::share(std::move(fd)));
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
  auto fields = json::parse(std::string_view(body).substr(carriers, header.fields_bytes));
  if (!fields) return Error{"a message is malformed"};
  Message message{json::share(std::move(*fields))};
  if (header.payload_bytes > 0) {
    body.erase(0, carriers + header.fields_bytes);
    message.payload = std::make_shared<const std::string>(std::move(body));
  }
  if (descriptors.size() == header.descriptors) message.descriptors = std::move(descriptors);
  return std::optional(std::move(message));
}

}  // namespace proxyd::control
