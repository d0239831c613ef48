#include "config/yaml.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <sstream>
#include <unordered_map>

#include "config/environment.h"
#include "config/lookalikes.h"
#include "config/other_proxies.h"
#include "config/precheck.h"
#include "config/wording.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

using Kind = Node::Kind;

// On some stray punctuation yaml-cpp yields empty documents for ever.
constexpr size_t kMaxEmptyDocuments = 16;

// yaml-cpp lets a quote run to the end of the file. This comment is appended to the text, so a value that
// contains it has an unclosed quote. precheck() ensures that no file has this control character.
constexpr std::string_view kLastLine = "#\x01";

// Stops parsing. The only way to stop yaml-cpp from an event handler is to throw.
struct ParseAbort : std::runtime_error {
  ParseAbort(Position where, const std::string& cause) : std::runtime_error(cause), at(where) {}
  Position at;
};

Node faulty(Position at, std::string cause) {
  return {.kind = Kind::faulty, .at = at, .text = std::move(cause)};
}

// A lookalike at either end of an unquoted value was meant as syntax. In a path it would pass unnoticed.
std::string_view advice_on_edges(std::string_view text) {
  constexpr size_t kLongestLookalike = 3;
  if (text.size() < 2) return {};
  const std::string_view front = is_utf8_continuation(text[1]) ? text.substr(0, kLongestLookalike) : "";
  const std::string_view back = text.substr(text.size() - std::min(text.size(), kLongestLookalike));
  return lookalike_advice(concat(front, ' ', is_utf8_continuation(text.back()) ? back : ""));
}

Node read_scalar(Position at, const std::string& tag, const std::string& text) {
  const std::string_view advice = tag == "?" ? advice_on_edges(text) : "";
  if (!advice.empty()) return faulty(at, concat(quote(text), ": ", advice));
  Result<std::string> expanded = expand_environment(text);
  if (!expanded) return faulty(at, expanded.error().message);
  if (*expanded == text) return {.kind = Kind::scalar, .at = at, .text = text};
  return {.kind = Kind::scalar, .at = at, .text = std::move(*expanded), .written = text};
}

// Builds the tree from yaml-cpp's events. It resolves aliases and merges, and enforces the size limits.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(Report& report, Position file, std::string_view text)
      : report_(report), file_(file), text_(text), has_invisible_(!invisible_advice(text).empty()) {}

  NodePtr root() const { return root_ ? root_ : std::make_shared<Node>(Node{.at = file_}); }

  Position position_of(const YAML::Mark& mark) const {
    if (mark.is_null()) return file_;
    // A mistake found at the end belongs to the last line that the file itself has.
    if (static_cast<size_t>(mark.pos) >= text_.size()) {
      return {file_.source, static_cast<uint32_t>(std::ranges::count(text_, '\n')), 1};
    }
    return {file_.source, static_cast<uint32_t>(mark.line + 1), static_cast<uint32_t>(mark.column + 1)};
  }

  void OnDocumentStart(const YAML::Mark& mark) override {
    document_at_ = position_of(mark);
    if (++documents_ > kMaxEmptyDocuments) throw ParseAbort(document_at_, "this is not valid YAML");
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (open_.empty()) return;
    // The mark of a missing value is that of whatever follows it.
    const std::optional<Entry>& pending = open_.back().pending;
    add_leaf({.at = pending ? pending->at : position_of(mark)}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    const Position at = position_of(mark);
    if (text.find(kLastLine) != std::string::npos) throw ParseAbort(at, "this quote is never closed");
    check_tag(at, tag);
    if (const std::string_view advice = invisible_advice(text); has_invisible_ && !advice.empty())
      report_.warn(at, std::string(advice));
    if (tag == "?" && text.ends_with(';') && text.find_first_of(" =") == kNowhere)
      report_.warn(at, "the semicolon is part of this value: remove it, or quote the value if it is meant");
    if (tag == "?" && text.find(concat(kNoBreakSpace, '#')) != kNowhere)
      report_.warn(at, "a no-break space before # makes the comment part of this value: type a plain one");
    Node leaf = wants_key() ? Node{.kind = Kind::scalar, .at = at, .text = text} : read_scalar(at, tag, text);
    leaf.is_quoted = tag != "?" || leaf.is_from_environment();
    add_leaf(std::move(leaf), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Position at = position_of(mark);
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      throw ParseAbort(at, "this alias is inside its own anchor, so it never ends");
    count_against_limits(at, found->second.extent);
    attach(found->second, at);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Kind::list, position_of(mark), tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Kind::map, position_of(mark), tag, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  // The size that a node would have if its aliases were copies.
  struct Extent {
    size_t nodes = 1;
    size_t bytes = 0;
    size_t depth = 1;
  };
  struct Built {
    NodePtr node;
    Extent extent;
  };
  // A list or map whose end has not come yet.
  struct Open {
    Node node;
    YAML::anchor_t anchor = 0;
    Extent extent;
    std::optional<Entry> pending;  // a key that waits for its value
    std::unordered_map<std::string, uint32_t> key_lines;
    std::vector<NodePtr> merged;
  };

  bool wants_key() const {
    return !open_.empty() && open_.back().node.kind == Kind::map && !open_.back().pending;
  }

  void check_tag(Position at, const std::string& tag) {
    if (tag.size() <= 1 || tag.starts_with("tag:yaml.org,2002:")) return;
    report_.mistake(
        at, concat("the YAML tag ", quote(tag), " has no meaning here: quote a value that starts with !"));
  }

  void count_against_limits(Position at, Extent extent) {
    if (root_) throw ParseAbort(document_at_, "a second YAML document starts here, and a config is only one");
    nodes_ += extent.nodes;
    bytes_ += extent.bytes;
    if (open_.size() + extent.depth > kMaxDepth) {
      throw ParseAbort(at, concat("values nest more than ", kMaxDepth, " deep"));
    }
    if (nodes_ > kMaxNodes || bytes_ > kMaxTextBytes) {
      throw ParseAbort(at, concat("the config expands to more than ", kMaxNodes, " values or ",
                                  kMaxTextBytes / kMiB, " MiB, counting each alias as a copy"));
    }
  }

  void add_leaf(Node node, YAML::anchor_t anchor) {
    const Extent extent{.bytes = node.text.size()};
    count_against_limits(node.at, extent);
    finish(std::move(node), extent, anchor);
  }

  void open(Kind kind, Position at, const std::string& tag, YAML::anchor_t anchor) {
    check_tag(at, tag);
    count_against_limits(at, {});
    open_.push_back({.node = {.kind = kind, .at = at}, .anchor = anchor});
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    // A map's own keys win over merged ones, and earlier merges over later.
    for (const NodePtr& source : done.merged) {
      for (const Entry& entry : source->entries) {
        if (done.key_lines.emplace(entry.key, entry.at.line).second) done.node.entries.push_back(entry);
      }
    }
    finish(std::move(done.node), done.extent, done.anchor);
  }

  void finish(Node node, Extent extent, YAML::anchor_t anchor) {
    const Built built{std::make_shared<Node>(std::move(node)), extent};
    if (anchor != YAML::NullAnchor) anchors_[anchor] = built;
    attach(built, built.node->at);
  }

  void attach(const Built& child, Position at) {
    if (open_.empty()) {
      root_ = child.node;
      return;
    }
    Open& parent = open_.back();
    parent.extent.nodes += child.extent.nodes;
    parent.extent.bytes += child.extent.bytes;
    parent.extent.depth = std::max(parent.extent.depth, child.extent.depth + 1);
    if (parent.node.kind == Kind::list) {
      parent.node.items.push_back(child.node);
    } else if (parent.pending) {
      add_entry(parent, {std::move(parent.pending->key), parent.pending->at, child.node});
      parent.pending.reset();
    } else if (child.node->is_from_environment()) {
      throw ParseAbort(at, "this alias has ${env:...}, which works in a value but not in a key");
    } else if (child.node->kind == Kind::scalar) {
      parent.pending = Entry{child.node->text, at};
    } else {
      throw ParseAbort(at, "a key must be a name; a value that starts with [ or { needs quotes");
    }
  }

  void add_entry(Open& map, Entry entry) {
    if (entry.key == "<<") return add_merge(map, entry);
    const auto [first, is_new] = map.key_lines.emplace(entry.key, entry.at.line);
    if (is_new) return map.node.entries.push_back(std::move(entry));
    report_.mistake(entry.at, concat("the key ", quote(entry.key), " is repeated: it is already on line ",
                                     first->second));
  }

  void add_merge(Open& map, const Entry& entry) {
    const bool is_list = entry.value->kind == Kind::list;
    for (const NodePtr& source : is_list ? entry.value->items : std::vector{entry.value}) {
      if (source->kind != Kind::map)
        report_.mistake(entry.at, "<< takes a map, such as *name, or a list of maps");
      map.merged.push_back(source);
    }
  }

  Report& report_;
  Position file_;
  std::string_view text_;
  bool has_invisible_;  // if false, an invisible character came from a deliberate escape
  Position document_at_;
  size_t documents_ = 0;
  size_t nodes_ = 0;
  size_t bytes_ = 0;
  std::vector<Open> open_;
  std::unordered_map<YAML::anchor_t, Built> anchors_;
  NodePtr root_;
};

bool is_about_escape(std::string_view problem) {
  return problem.starts_with(YAML::ErrorMsg::INVALID_ESCAPE) || problem == YAML::ErrorMsg::INVALID_HEX ||
         problem.starts_with(YAML::ErrorMsg::INVALID_UNICODE);
}

// yaml-cpp says what it expected, which is seldom what went wrong.
std::string syntax_advice(std::string_view problem, const Report& report, Position at) {
  const std::string_view line = report.line_at(at);
  const std::string_view above = report.line_at({at.source, at.line > 0 ? at.line - 1 : 0});
  const auto has = [line](std::string_view part) { return line.find(part) != std::string_view::npos; };
  if (is_about_escape(problem)) return std::string(kEscapeAdvice);
  for (const std::string_view near : {line, above.substr(0, above.find('#'))}) {
    if (const std::string_view advice = lookalike_advice(near); !advice.empty()) return std::string(advice);
    if (std::string advice = advice_on_directive(near); !advice.empty()) return advice;
  }
  if (report.text_of(at).starts_with("```")) return "remove the ``` lines, which belong to Markdown";
  if (has("]:")) return "an IPv6 address needs quotes, as in \"[::1]:80\"";
  if (has("${")) return "inside [...] or {...}, a value with ${...} needs quotes";
  if (problem == YAML::ErrorMsg::UNKNOWN_ANCHOR) return "a value that starts with * needs quotes";
  if (problem == YAML::ErrorMsg::END_OF_SEQ_FLOW) return "look for a missing ] or comma, here or above";
  if (problem == YAML::ErrorMsg::END_OF_MAP_FLOW) return "look for a missing } or comma, here or above";
  return "check the indentation, colons and quotes, here and on the line above";
}

}  // namespace

NodePtr parse_yaml(Report& report, Position file) {
  if (refuse_other_format(report, file)) return nullptr;
  const std::optional<std::string> text = precheck(report, file);
  if (!text) return nullptr;
  std::istringstream stream(concat(*text, kLastLine, '\n'));
  TreeBuilder builder(report, file, *text);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
    return builder.root();
  } catch (const ParseAbort& stop) {
    report.mistake(stop.at, stop.what());
  } catch (const YAML::Exception& problem) {
    if (!is_about_escape(problem.msg) && report_lookalike_syntax(report, file)) return nullptr;
    const Position at = builder.position_of(problem.mark);
    report.mistake(at, concat("this is not valid YAML (", printable(problem.msg),
                              "): ", syntax_advice(problem.msg, report, at)));
  }
  return nullptr;
}

}  // namespace proxyd::config
