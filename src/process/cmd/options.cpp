#include "process/cmd/options.h"

#include <CLI/CLI.hpp>
#include <iostream>
#include <nlohmann/json.hpp>

#include "core/base/text.h"
#include "core/base/version.h"
#include "frontend/purge_order.h"
#include "process/cmd/job_arguments.h"

namespace proxyd::cmd {
namespace {

int wrong_usage(const CLI::App& app, std::string_view mistake) {
  std::cerr << app.get_name() << ": " << mistake << "\nTry '" << app.get_name() << " --help'.\n";
  return kWrongUsage;
}

std::optional<int> parse_with(CLI::App& app, std::span<char* const> arguments) {
  app.set_version_flag("-V,--version", concat(app.get_name(), ' ', version()), "Print the version and exit");
  try {
    app.parse(static_cast<int>(arguments.size()), arguments.data());
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& mistake) {
    return wrong_usage(app, mistake.what());
  }
  return std::nullopt;
}

// An empty value, as from an unset shell variable, would otherwise pass for a flag that was not given.
template <class Value>
CLI::Option* add_value(CLI::App& app, const char* flags, const char* kind, Value& value,
                       const std::string& help) {
  const auto is_given = [](const std::string& text) {
    return std::string(text.empty() ? "the value is empty" : "");
  };
  return app.add_option(flags, value, help)->type_name(kind)->check(is_given)->allow_extra_args(false);
}

void add_job_filters(CLI::App& action, JobArguments& words, const std::string& help) {
  CLI::Option* state = add_value(action, "--state", "STATE", words.state, help);
  action
      .add_flag_callback(
          "--dead", [&words] { words.state = "dead"; }, "Short for --state dead")
      ->excludes(state);
}

void add_job_actions(CLI::App& jobs, JobArguments& words, bool& json) {
  jobs.require_subcommand(0, 1);
  const auto add = [&](const char* name, const char* help, const char* operand, const char* operand_help) {
    CLI::App* action = jobs.add_subcommand(name, help)->group("Commands");
    action->callback([&words, name] { words.action = name; });
    add_value(*action, operand, "", words.operand, operand_help);
    add_value(*action, "--queue", "QUEUE", words.queue, "Only in this queue");
    action->add_flag("--json", json, "Print JSON");
    return action;
  };
  CLI::App* list = add("list", "List jobs, by queue and state, the oldest first", "QUEUE", "By default, all");
  add_job_filters(*list, words, "Only queued, running, done, dead or cancelled jobs");
  add_value(*list, "--limit", "N", words.limit,
            concat("At most this many; by default ", control::JobCommand::kDefaultLimit));
  add("show", "Show one job", "ID", "The job's ID, or its start as a log shows it");
  CLI::App* retry = add("retry", "Give a dead job its attempts back, or make a queued one due now", "TARGET",
                        "A job's ID, or with --all a queue");
  retry->add_flag("--all,--dead", words.all, "Every dead job");
  add("cancel", "Cancel a queued job", "ID", "The job");
  CLI::App* purge = add("purge", "Remove one job, or all that are in one state", "TARGET",
                        "A job's ID, or a queue; by default, all queues");
  add_job_filters(*purge, words, "Jobs that are dead, as by default, or queued, done or cancelled");
}

void add_explain_options(CLI::App& explain, control::ExplainCommand& command) {
  add_value(explain, "URL", "", command.url, "The request's URL, such as https://example.com/page")
      ->required();
  add_value(explain, "-X,--method", "METHOD", command.method, "The request's method; by default GET");
  add_value(explain, "-H,--header", "FIELD", command.fields,
            "A header of the request, as \"Name: value\"; may repeat");
  add_value(explain, "--from", "ADDRESS", command.from,
            "The client's IP address; by default an outsider's, or loopback for a loopback URL");
  add_value(explain, "--listener", "NAME", command.listener,
            "The listener that the request arrives on; by default the one that suits the URL");
}

void add_certificate_actions(CLI::App& certificates, ControlOptions& options) {
  certificates.require_subcommand(0, 1);
  CLI::App* renew = certificates.add_subcommand(
      "renew", "Renew one now; returns once every worker has it, or it has failed");
  const auto take = [&options](const std::string& name) {
    options.request.details = json::share(Json::object({{"renew", name}}));
  };
  renew->group("Commands")->add_flag("--json", options.json, "Print JSON");
  renew->add_option_function<std::string>("NAME", take, "The name, as the list shows it")
      ->type_name("")
      ->required();
}

// Each form that is given adds a command, so that a repeated one is noticed too.
void add_cache_actions(CLI::App& cache, std::vector<control::PurgeCommand>& given, bool& json) {
  cache.require_subcommand(0, 1);
  CLI::App* purge =
      cache.add_subcommand("purge", "Remove responses; returns once no worker sends them")->group("Commands");
  const auto add = [&](const char* flag, const char* kind, const char* operand, const char* help) {
    const auto take = [&given, kind](const std::string& value) { given.push_back({kind, value}); };
    purge->add_option_function<std::string>(flag, take, help)->type_name(operand);
  };
  add("URL", "url", "", "Every variant of this URL; a lone path stands for every host");
  add("--prefix", "prefix", "URL", "Every URL that starts with this");
  add("--tag", "tag", "TAG", "Every response with this in its Surrogate-Key or Cache-Tag");
  purge->add_flag_callback(
      "--all", [&given] { given.push_back({.kind = "all"}); }, "Everything");
  purge->add_flag("--json", json, "Print JSON");
}

std::optional<int> take_purge(const CLI::App& app, const std::vector<control::PurgeCommand>& given,
                              control::Request& request) {
  if (given.size() != 1)
    return wrong_usage(app, "cache purge needs exactly one of URL, --prefix URL, --tag TAG or --all");
  if (const auto purge = frontend::read_purge(given.front()); !purge)
    return wrong_usage(app, purge.error().message);
  request.details = json::share(given.front().to_json());
  return std::nullopt;
}

}  // namespace

std::optional<int> parse(std::span<char* const> arguments, const config::Schema& schema,
                         DaemonOptions& options) {
  CLI::App app("A reverse proxy that shields an application server. It stays in the foreground.", "proxyd");
  config::Flags& flags = options.flags;
  add_value(app, "-c,--config", "FILE", options.file,
            concat("The config file; by default ", config::kDefaultPath));
  app.add_flag("-t,--test", options.check_only, "Only check the config: bind nothing and write nothing");
  app.add_flag("-T,--dump", flags.dump,
               "Check the config, and print it with its includes and defaults, but no secrets");
  add_value(app, "--listen", "ADDRESS", flags.listen, "Listen on :PORT, HOST:PORT or unix:PATH; may repeat");
  add_value(
      app, "--domain", "NAME", flags.domains,
      "Serve HTTPS for this name with its own certificate, on ports 443 and 80 or on --listen; may repeat");
  add_value(app, "--to", "ADDRESS", flags.to, "Send requests to this server; may repeat");
  add_value(app, "--files", "DIR", flags.files,
            "Serve files from this folder; with --to, that gets the rest");
  add_value(app, "--workers", "N", flags.workers, "Worker processes; by default one for each usable core");
  add_value(app, "--io", "LOOP", flags.io, "auto, io_uring or epoll");
  add_value(app, "--control", "SOCKET", flags.control, "The socket for proxyctl");
  add_value(app, "--state-dir", "DIR", flags.state_dir,
            "The folder for spool files, the cache, jobs and certificates");
  app.footer(
      "With no config file:\n  proxyd --listen :8080 --to 127.0.0.1:8000\n"
      "  proxyd --domain example.com --to 127.0.0.1:8000");
  if (const auto status = parse_with(app, arguments)) return status;

  if (!options.file.empty()) return std::nullopt;
  const bool has_action = !flags.to.empty() || !flags.files.empty();
  const bool has_listener = !flags.listen.empty() || !flags.domains.empty();
  if (!has_listener && !has_action) {
    options.file = config::kDefaultPath;
    return std::nullopt;
  }
  if (!flags.domains.empty() && !has_action) return wrong_usage(app, "--domain needs --to or --files");
  if (!has_listener || !has_action)
    return wrong_usage(app, "give both --listen and --to or --files, or a config file");
  if (const auto loaded = config::load_flags(schema, flags); !loaded)
    return wrong_usage(app, loaded.error().message);
  return std::nullopt;
}

std::optional<int> parse(std::span<char* const> arguments, ControlOptions& options) {
  CLI::App app("Controls a running proxyd.", "proxyctl");
  app.fallthrough()->require_subcommand(0, 1);
  CLI::Option* socket = add_value(app, "-s,--socket", "SOCKET", options.socket,
                                  "The daemon's control socket; also $PROXYD_CONTROL");
  add_value(app, "-c,--config", "FILE", options.file,
            "Find the socket in this config file; explain reads the file itself")
      ->excludes(socket);
  JobArguments job_arguments;
  std::vector<control::PurgeCommand> purges;
  for (const control::Command& command : control::kCommands) {
    CLI::App* entry = app.add_subcommand(std::string(command.name), std::string(command.help));
    entry->group("Commands")->callback([&options, &command] { options.request.command = &command; });
    for (const control::Operand& operand : command.operands) {
      const auto take = [&options](const std::string& text) { options.request.operands.push_back(text); };
      entry->add_option_function<std::string>(std::string(operand.name), take, std::string(operand.help))
          ->type_name("")
          ->required();
    }
    if (command.offers_json) entry->add_flag("--json", options.json, "Print JSON");
    if (command.id == control::CommandId::jobs) add_job_actions(*entry, job_arguments, options.json);
    if (command.id == control::CommandId::explain) add_explain_options(*entry, options.explain_command);
    if (command.id == control::CommandId::certificates) add_certificate_actions(*entry, options);
    if (command.id == control::CommandId::cache) add_cache_actions(*entry, purges, options.json);
  }
  if (const auto status = parse_with(app, arguments)) return status;
  if (options.request.command == nullptr) return wrong_usage(app, "give a command, such as status");
  if (options.request.command->id == control::CommandId::cache)
    return take_purge(app, purges, options.request);
  if (options.request.command->id == control::CommandId::explain)
    options.request.details = json::share(options.explain_command.to_json());
  if (options.request.command->id != control::CommandId::jobs) return std::nullopt;
  const auto job_command = interpret(job_arguments);
  if (!job_command) return wrong_usage(app, job_command.error().message);
  options.job_command = *job_command;
  options.request.details = json::share(job_command->to_json());
  return std::nullopt;
}

int fail(std::string_view program, const Error& error) {
  // A config's mistakes start with FILE:LINE:COLUMN, which editors look for at the start of a line.
  if (error.message.find('\n') == std::string::npos) std::cerr << program << ": ";
  std::cerr << error.message << (error.message.ends_with('\n') ? "" : "\n");
  return kFailed;
}

}  // namespace proxyd::cmd
