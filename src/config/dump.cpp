#include "config/dump.h"

#include <yaml-cpp/emitter.h>
#include <yaml-cpp/emittermanip.h>

#include <algorithm>

#include "config/expander.h"
#include "config/lookalikes.h"
#include "config/secrets.h"
#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

// Removing one default can uncover a complaint about another.
constexpr int kMostTrials = 4;
// YAML allows a key of only 1,024 characters, unless it is marked with a question mark.
constexpr size_t kLongestSimpleKey = 128;

Expander watch_binding(const Schema& schema, const Node& root, Context& context) {
  Expander expander;
  Report unused;
  context.expander = &expander;
  schema.bind(root, context, unused);
  context.expander = nullptr;
  return expander;
}

// Removes each default that is at one of these positions, or is directly in a map that is.
NodePtr without_defaults_at(const Node& node, const std::set<Position>& positions) {
  auto copy = std::make_shared<Node>(node);
  std::erase_if(copy->entries, [&](const Entry& entry) {
    return Expander::is_default(entry) && (positions.contains(entry.at) || positions.contains(node.at));
  });
  for (NodePtr& item : copy->items) item = without_defaults_at(*item, positions);
  for (Entry& entry : copy->entries) entry.value = without_defaults_at(*entry.value, positions);
  return copy;
}

// Some defaults draw a warning if they are written, as `tls` does for a backend with plain servers. Only the
// schema's checks know which, so the result is bound again, and loses the defaults that they object to.
NodePtr expand_config(const Schema& schema, const Node& root, Context& context) {
  const Expander original = watch_binding(schema, root, context);
  auto top = std::make_shared<Node>(*original.result());
  std::erase_if(top->entries, [](const Entry& entry) { return entry.key == "include"; });
  NodePtr tree = top;
  for (int trial = 0; trial < kMostTrials; ++trial) {
    const Expander again = watch_binding(schema, *tree, context);
    std::set<Position> positions;
    for (const Expander::Complaint& complaint : again.complaints()) {
      if (!original.complaints().contains(complaint)) positions.insert(complaint.first);
    }
    if (positions.empty()) break;
    tree = without_defaults_at(*tree, positions);
  }
  return tree;
}

// Quotes stay where the file had them, since a condition tells `true` from "true".
void emit_text(YAML::Emitter& out, const std::string& text, bool is_quoted) {
  const bool needs_escapes = std::ranges::any_of(text, is_control) || !invisible_advice(text).empty();
  if (needs_escapes) {
    out << YAML::EscapeNonAscii << YAML::DoubleQuoted;
  } else if (is_quoted || !lookalike_advice(text).empty()) {
    out << (text.find_first_of("\\\"") != kNowhere ? YAML::SingleQuoted : YAML::DoubleQuoted);
  }
  out << text;
}

void emit_node(YAML::Emitter& out, const Node& node) {
  if (node.kind == Node::Kind::list) {
    out << (node.items.empty() ? YAML::Flow : YAML::Block) << YAML::BeginSeq;
    for (const NodePtr& item : node.items) emit_node(out, *item);
    out << YAML::EndSeq;
  } else if (node.kind == Node::Kind::map) {
    out << (node.entries.empty() ? YAML::Flow : YAML::Block) << YAML::BeginMap;
    for (const Entry& entry : node.entries) {
      if (entry.key.size() > kLongestSimpleKey) out << YAML::LongKey;
      emit_text(out, entry.key, /*is_quoted=*/false);
      emit_node(out, *entry.value);
    }
    out << YAML::EndMap;
  } else if (node.kind == Node::Kind::scalar) {
    emit_text(out, node.as_written(), node.is_quoted);
  } else {
    out << YAML::Null;
  }
}

}  // namespace

std::string dump_config(const Schema& schema, const Node& root, Context context) {
  const HiddenSecrets hidden = hide_secrets(*expand_config(schema, root, context));
  YAML::Emitter out;
  emit_node(out, *hidden.tree);
  return concat(
      "# Relative paths start at ", printable(context.folder), '\n',
      hidden.count > 0 ? "# Each hidden-N stands for a secret. Put those back before you use this.\n" : "",
      out.c_str(), '\n');
}

}  // namespace proxyd::config
