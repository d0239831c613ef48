#include "config/load.h"
#include "config/schema.h"
#include "core/base/text.h"

namespace proxyd::config {
namespace {

constexpr std::string_view kIntroduction = R"(# Configuration

<!-- Generated from src/config/schema.cpp. To refresh it, run config_test with PROXYD_UPDATE_DOCS=1. -->

proxyd reads one YAML or JSON file: `/etc/proxyd/proxyd.yaml`, or the one named by `-c FILE`. `proxyd -t` checks the
file. It does not resolve names, bind sockets or write anything. `proxyd -T` also
[prints it with its defaults](operations.md#printing-the-config). Only two keys are required:

```yaml
listeners: [":8080"]
routes:
  - backend: 127.0.0.1:8000
```

To run without a file, give `--listen` and `--to`. You can repeat both. The `--to` addresses become the servers of one
backend, named `default`. `--files DIR` serves the files in a folder. With `--to` as well, that backend gets the
requests that match no file, and every method but GET and HEAD.

`--workers`, `--io` and `--control` override the keys of the same names.

## Values

| Kind | How it is written |
| --- | --- |
| Duration | `250ms`, `10s`, `5m`, `24h`, `7d`, `1.5s`, `1m30s` or `10 seconds`. A number with no unit is seconds. |
| Size | A number of bytes, with an optional unit. `KiB`, `MiB`, `GiB`, `TiB` and nginx's `k`, `m`, `g` are powers of 1024. `KB`, `MB`, `GB` and `TB` are powers of 1000. |
| `off` | No limit, unless the key's row says what `off` stands for. `false` and `no` mean the same. |
| Address | `host:80`, `"[::1]:80"` or `unix:/path`. For a listener, `:80` or `80` means every IPv4 and IPv6 interface. For a server, it means 127.0.0.1. |
| URL | `http://host:8000/` or `https://host/`, with no other path. The port defaults to 80 or 443. |
| Address list | IP addresses, CIDR ranges, `loopback` (which includes Unix peers) and `private` (RFC 1918, 100.64/10 and fc00::/7). |
| Path | A relative path starts at the config file's folder. The full path of a socket can be at most 107 bytes long. |
| Text with variables | See [Routes](routes.md#variables). |
| PEM file | A path. The file is checked by `-t`, at startup and at each reload. A key must match its certificate, have no passphrase, and be strong enough for OpenSSL. You get a warning if a certificate has expired, is not yet valid or expires within 14 days. |
| List | `[a, b]`, or `- a` lines. A single value counts as a list of one. |

Units are not case-sensitive, and you may put a space before them.

## Environment variables

`${env:NAME}` in a value is replaced by that environment variable, which must be set. `${env:NAME:-default}` uses the
default if the variable is unset or empty. Inside `[...]` or `{...}`, put such a value in quotes.

In text with variables, such as a header value, proxyd then looks for its own variables in the result. So write a
literal dollar sign in the environment variable as `$$`.

Messages about the config show `${env:NAME}` as you wrote it, never the variable's value. They also mask any password in
a URL. An address or a path that is in use does appear in the logs and in `proxyctl status`.

## Anchors

YAML anchors, aliases and `<<` merges work. proxyd ignores top-level keys that start with `x-`, so you can define
anchors there:

```yaml
x-patient: &patient {response_timeout: 5m, retries: off}
listeners: ":${env:PORT:-8080}"
backends:
  reports: {<<: *patient, servers: [10.0.0.1:8000, 10.0.0.2:8000]}
routes:
  - backend: reports
```

## Mistakes

proxyd refuses a config that has an unknown key, a repeated key or a line indented with tabs. One run lists up to 50
mistakes. If the YAML syntax or indentation is broken, fix that first: keys and values are checked only once the file
parses.

```
proxyd.yaml:3:3: clients: unknown key "header_timout"; did you mean "header_timeout"?
  3 |   header_timout: 5s
    |   ^
```

## File format and size

The config must be one YAML document in a regular file of at most 16 MiB. It may be UTF-8 or UTF-16, with or without a
byte order mark, and with any line endings. It may nest 64 levels deep, and hold 1,000,000 keys and values and 32 MiB of
text. Each alias counts as a full copy towards those limits.

## Default paths

| Key | As root | Otherwise, the first that applies |
| --- | --- | --- |
| `control` | `/run/proxyd/control.sock` | `$XDG_RUNTIME_DIR/proxyd/control.sock`, `/tmp/proxyd-UID/control.sock` |
| `state_dir` | `/var/lib/proxyd` | `$XDG_STATE_HOME/proxyd`, `$HOME/.local/state/proxyd`, `/tmp/proxyd-UID/state` |

## Top-level keys

)";

void append_section(std::string& page, const Section& section, const std::string& prefix) {
  if (!section.shorthand.empty())
    page += concat("A single value in place of these keys sets `", section.shorthand, "`.\n\n");
  page += "| Key | Value | Default | Meaning |\n| --- | --- | --- | --- |\n";
  for (const Key& key : section.keys) {
    if (key.is_listed_elsewhere) continue;
    page +=
        concat("| `", key.name, "` | ", key.shape.words, " | ", key.fallback.words, " | ", key.help, " |\n");
  }
  for (const Key& key : section.keys) {
    if (!key.shape.section || key.is_listed_elsewhere) continue;
    const std::string path = concat(prefix, key.name, key.shape.step);
    page += concat(prefix.empty() ? "\n## `" : "\n### `", path, "`\n\n");
    append_section(page, *key.shape.section, concat(path, '.'));
  }
}

}  // namespace

std::string reference_page(const Schema& schema) {
  std::string page(kIntroduction);
  append_section(page, schema.root(), {});
  return page;
}

}  // namespace proxyd::config
