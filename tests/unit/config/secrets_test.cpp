#include "config/passwords.h"
#include "config/schema.h"
#include "core/base/text.h"
#include "support.h"

namespace proxyd::config {
namespace {

const std::string kListener = "listeners: [':8080']\n";

// The mistakes or the warnings, with ${env:S} set to `secret`.
std::string diagnostics(const std::string& text, const std::string& secret) {
  const ScopedVariable variable("S", secret.c_str());
  const Result<Loaded> loaded = load_text(schema(), text, kPath);
  if (!loaded) return loaded.error().message;
  std::string all;
  for (const std::string& warning : loaded->warnings) all += warning + '\n';
  return all;
}

// For each key of the section and of all under it, a flow map that gives it `value`.
std::vector<std::string> maps_setting_each_key(const Section& section, const std::string& value) {
  std::vector<std::string> maps;
  for (const Key& key : section.keys) {
    maps.push_back(concat('{', key.name, ": ", value, '}'));
    if (!key.shape.section) continue;
    const bool is_by_name = key.shape.step == ".NAME";
    for (const std::string& inner : maps_setting_each_key(*key.shape.section, value))
      maps.push_back(concat('{', key.name, is_by_name ? ": {a: " : ": ", inner, is_by_name ? "}}" : "}"));
  }
  return maps;
}

TEST(Secrets, NoKeyShowsAnyPieceOfAValueFromTheEnvironment) {
  for (const char* value : {"'${env:S}'", "['${env:S}', '${env:S}']", "{a: '${env:S}'}"}) {
    for (const std::string& text : maps_setting_each_key(schema().root(), value)) {
      for (const char* secret : {"Hunter2", "/(Hunter2 $Hunter2", "https://Hunter2:81", "unix:/Hunter2/x"})
        ASSERT_FALSE(holds(lowercase(diagnostics(text, secret)), "hunter")) << text;
    }
  }
}

TEST(Secrets, ChecksAndHintsShowTheTextAsWritten) {
  struct Case {
    std::string text, secret, shown, hidden;
  };
  const std::string route = kListener + "routes:\n- respond: 200\n  ";
  const std::string files = kListener + "routes:\n- files: ";
  for (const Case& one : std::vector<Case>{
           {kSmallest + "workers: x${env:S}", "hunter", "workers: \"x${env:S}\" is not a whole number",
            "hunter"},
           {kSmallest + "workers: ${env:S:-2}", "hunter", "\"${env:S:-2}\" is not", "hunter"},
           {kSmallest + "io: ${env:S}", "epol", "\"${env:S}\" is not `auto`", "did you mean"},
           {route + "path_regex: ${env:S}", "(hunter", "is not an RE2 expression: missing )", "hunter"},
           {route + "response_headers: {set: {A: '${env:S}'}}", "a$hosst", "has an unknown variable", "hos"},
           {route + "response_headers: {set: {A: '${env:S}'}}", "a$7b", "this route uses ${env:S},", "$7"},
           {kSmallest + "thread_pools: {cpu: {min: '${env:S}'}}", "17", "min (${env:S}) is more", "17"},
           {kListener + "routes: {respond: {status: '${env:S}', body: x}}", "204", "a ${env:S} cannot",
            "204"},
           {"listeners: [':${env:S}', ':${env:S}']", "4321", "\":${env:S}\" is a duplicate", "4321"},
           {"listeners: {address: ':1', name: '${env:S}'}\nroutes: {respond: 200, listener: huntr}", "hunter",
            "did you mean \"${env:S}\"?", "hunter"},
           {files + "${env:S}/www", "/hunter//./x", "${env:S}/www: No such file", "hunter"},
           {files + "{root: /, links_to: '${env:S}'}", "hunter", "${env:S}: No such file", "hunter"},
           {kSmallest + "include: ${env:S}", "hunter", "cannot read ${env:S}: No such file", "hunter"},
           {kSmallest + "x-a: &a ${env:S}\n*a : 1", "hunter", "not in a key", "hunter"},
           {kSmallest + "jobs:\n a:\n  store: redis://:${env:S}@h:0", "hunter", "${env:S}@h:0", "hunter"},
       }) {
    const std::string message = diagnostics(one.text, one.secret);
    EXPECT_TRUE(holds(message, one.shown));
    EXPECT_FALSE(holds(message, one.hidden)) << message;
  }
}

TEST(Secrets, AnIncludedFileIsNamedAsItsPatternIsWritten) {
  const ScratchFolder folder;
  const std::string file = folder.write("routes: {respond: '${env:S}'}");
  for (const auto& [pattern, secret, name] :
       {std::tuple{"${env:S}/*.yaml", folder.path(), "${env:S}/c.yaml:1:"},
        std::tuple{"${env:S}", file, "${env:S}:1:"}}) {
    const std::string message = diagnostics(concat(kSmallest, "include: ", pattern), secret);
    EXPECT_TRUE(holds(message, name));
    EXPECT_FALSE(holds(message, folder.path())) << message;
  }
}

// As when an upgrade meets a value that the new release refuses.
TEST(Secrets, AMistakeInASerialisedConfigShowsNoValue) {
  std::string wire = load_text(schema(), kSmallest + "workers: 000002", kPath)->wire;
  wire.replace(wire.find("000002"), 6, "hunter");
  EXPECT_TRUE(holds(message_of(from_wire(schema(), wire)), "workers: \"...\" is not a whole number"));
}

TEST(Secrets, ATypedPasswordIsMaskedWhereverItsUrlStands) {
  for (const std::string& text : std::vector<std::string>{
           "jobs: {a: 'redis://:hunter@h'}",
           "jobs: {a: {backend: 'redis://u:hunter@h'}}",
           "jobs: {a: {store:redis://:hunter@h}}",
           "jobs: {a: {store: redis://:hunter,hunter@h}}",
           "jobs: {a: {store: \u201Credis://:hunter@h\u201D}}",
           "jobs: {a: {store: 'redis:/:hunter@h'}}",
           "jobs: {a: {store: 'u:hunter@h:1'}}",
           "jobs: {a: {store: 'redis://u:hunter'}}",
           "jobs: {a: {store: 'redis://h/0?password=hunter'}}",
           "jobs: {a: {store: 'rediss+sentinel://u:hunter'}}",
           "jobs: {a: {store: 'redis+sentinel://:hunter@a,b'}}",
           "fleet: {redis: 'redis+sentinel://a,b/m/x?sentinel_password=a hunter@hunter'}",
           "fleet: {redis: 'redis+sentinel://a,b/m?sentinel_password=a&hunter'}",
           "fleet: {redis: 'redis+sentinel://a,b/m?pass=hunter'}",
           "fleet: {redis: redis+sentinel://:hunter@a,b/m?sentinel_password=hunter}",
           "jobs: {a: {store: 'redis://:${env:S:-hunter}@h:0'}}",
           "jobs: {a: {store: '${env:S-redis://:hunter@h}'}}",
           "jobs: {'redis://:hunter@h': {}}",
           "workers: redis://:hunter" + std::string(200, 'x') + "@h",
       })
    EXPECT_FALSE(holds(diagnostics(kSmallest + text, ""), "hunter")) << diagnostics(kSmallest + text, "");
  for (const char* text : {"redis://h:6379/0", "redis://[::1]:1", "redis://${env:H}:${env:P}", "a: me@b.org"})
    EXPECT_EQ(hide_passwords(text), text);
}

TEST(Redactor, ReplacesWholeNamesOnly) {
  Redactor redactor;
  redactor.add(":80", ":${env:P:-:80}");
  redactor.add_path("/srv/a/b", "/srv/${env:D}", "/etc");
  EXPECT_EQ(redactor.redact(":80 :8080 ${env:P:-:80} /srv/a/b/c /srv/a/bc /x/srv/a/b /srv /srv/a"),
            ":${env:P:-:80} :8080 ${env:P:-:80} /srv/${env:D}/c /srv/a/bc /x/srv/a/b /srv "
            "a folder on the way to /srv/${env:D}");
}

}  // namespace
}  // namespace proxyd::config
