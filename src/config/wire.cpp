// wire  = kMagic text(folder) node (text(path) text(contents))...
// node  = number(kind), then for a scalar text; for a list number(count) node...;
//         for a map number(count) (text(key) node)...
// text  = number(size) bytes
// A number has seven bits in each byte, lowest first; the top bit says that more follow.
//
// In an upgrade, one release reads another's wire. So the Origins travel as the contents of a file with an
// empty path, which a release that does not know them never looks for: origins = number(count) text(file)...
// number(count) (number(file) number(line))... (text(value) text(written))...
#include "config/wire.h"

#include <algorithm>

#include "config/load.h"
#include "config/schema.h"

namespace proxyd::config {
namespace {

using Kind = Node::Kind;

constexpr std::string_view kMagic = "proxyd config 1\n";
// The loader adds flags and defaults to a tree that may already be at its bound.
constexpr size_t kMaxWireNodes = kMaxNodes + 1000;
constexpr size_t kUsualMostChildren = 32;
// The kind of a scalar in quotes. It is used only in conditions, where quotes have a meaning.
constexpr size_t kQuotedKind = 5;

void put_number(std::string& wire, size_t number) {
  for (; number >= 0x80; number >>= 7U) wire += static_cast<char>(number | 0x80U);
  wire += static_cast<char>(number);
}

void put_text(std::string& wire, std::string_view text) {
  put_number(wire, text.size());
  wire += text;
}

void put_node(std::string& wire, const Node& node, bool keeps_quotes = false) {
  put_number(wire, keeps_quotes && node.is_quoted ? kQuotedKind : static_cast<size_t>(node.kind));
  if (node.kind == Kind::scalar) put_text(wire, node.text);
  if (node.kind == Kind::list) put_number(wire, node.items.size());
  if (node.kind == Kind::map) put_number(wire, node.entries.size());
  for (const NodePtr& item : node.items) put_node(wire, *item, keeps_quotes);
  for (const Entry& entry : node.entries) {
    put_text(wire, entry.key);
    put_node(wire, *entry.value, keeps_quotes || entry.key == "when" || entry.key == "unless");
  }
}

std::string serialise(const Origins& origins) {
  std::string bytes;
  put_number(bytes, origins.files.size());
  for (const std::string& file : origins.files) put_text(bytes, file);
  put_number(bytes, origins.routes.size());
  for (const Origins::Line& line : origins.routes) {
    put_number(bytes, line.file);
    put_number(bytes, line.number);
  }
  for (const auto& [value, written] : origins.environment_values) {
    put_text(bytes, value);
    put_text(bytes, written);
  }
  return bytes;
}

// After the first fault it yields only empty values, so callers need to ask just once, at the end.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}
  bool has_more() const { return sound_ && !rest_.empty(); }
  bool ended_cleanly() const { return sound_ && rest_.empty(); }

  std::string text() {
    const size_t size = number();
    if (!require(size <= rest_.size())) return {};
    std::string bytes(rest_.substr(0, size));
    rest_.remove_prefix(size);
    return bytes;
  }

  NodePtr node(size_t depth) {
    auto read = std::make_shared<Node>();
    size_t kind = number();
    read->is_quoted = kind == kQuotedKind;
    if (read->is_quoted) kind = static_cast<size_t>(Kind::scalar);
    if (!require(kind <= static_cast<size_t>(Kind::map) && depth <= kMaxDepth && ++nodes_ <= kMaxWireNodes)) {
      return read;
    }
    read->kind = static_cast<Kind>(kind);
    if (read->kind == Kind::scalar) read->text = text();
    if (read->kind == Kind::null || read->kind == Kind::scalar) return read;
    size_t left = number();
    // A damaged count must not reserve much.
    const size_t expected = std::min(left, kUsualMostChildren);
    read->kind == Kind::list ? read->items.reserve(expected) : read->entries.reserve(expected);
    for (; left > 0 && sound_; --left) {
      if (read->kind == Kind::list) {
        read->items.push_back(node(depth + 1));
      } else {
        read->entries.push_back({.key = text(), .value = node(depth + 1)});
      }
    }
    return read;
  }

  Origins origins() {
    Origins read;
    for (size_t left = number(); left > 0 && sound_; --left) read.files.push_back(text());
    for (size_t left = number(); left > 0 && sound_; --left) {
      read.routes.push_back({static_cast<uint32_t>(number()), static_cast<uint32_t>(number())});
      require(read.routes.back().file < read.files.size());
    }
    while (has_more()) {
      std::string value = text();
      read.environment_values.emplace_back(std::move(value), text());
    }
    return sound_ ? read : Origins();
  }

 private:
  bool require(bool condition) {
    sound_ = sound_ && condition;
    return sound_;
  }

  size_t number() {
    size_t value = 0;
    for (unsigned shift = 0; require(!rest_.empty() && shift < 32); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= size_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    return 0;
  }

  std::string_view rest_;
  size_t nodes_ = 0;
  bool sound_ = true;
};

// The nodes do not say which values came from the environment, so any of them may be a secret.
NodePtr with_values_hidden(const Node& node) {
  auto copy = std::make_shared<Node>(node);
  if (node.kind == Kind::scalar) copy->written = "...";
  for (NodePtr& item : copy->items) item = with_values_hidden(*item);
  for (Entry& entry : copy->entries) entry.value = with_values_hidden(*entry.value);
  return copy;
}

Result<Config> bind_received(const Schema& schema, const Node& root, Context& context) {
  Report report;
  report.add_file("the serialised config", {});
  Config config = schema.bind(root, context, report);
  if (report.failed()) return report.error();
  return config;
}

}  // namespace

std::string to_wire(const Node& root, const Context& context) {
  std::string wire(kMagic);
  put_text(wire, context.folder);
  put_node(wire, root);
  for (const auto& [path, contents] : context.attachments) {
    put_text(wire, path);
    put_text(wire, *contents);
  }
  put_text(wire, "");
  put_text(wire, serialise(context.origins));
  return wire;
}

Result<Config> from_wire(const Schema& schema, std::string_view wire) {
  if (!wire.starts_with(kMagic)) return Error{"the serialised config is in an unknown format"};
  Reader reader(wire.substr(kMagic.size()));
  Context context{.folder = reader.text(), .reads_files = false, .wants_warnings = false};
  const NodePtr root = reader.node(1);
  while (reader.has_more()) {
    std::string path = reader.text();
    context.attachments[std::move(path)] = std::make_shared<const std::string>(reader.text());
  }
  if (!reader.ended_cleanly() || !context.folder.starts_with('/'))
    return Error{"the serialised config is damaged"};

  if (const auto origins = context.attachments.extract(""))
    context.origins = Reader(*origins.mapped()).origins();
  if (Result<Config> config = bind_received(schema, *root, context)) return config;
  return bind_received(schema, *with_values_hidden(*root), context);
}

}  // namespace proxyd::config
