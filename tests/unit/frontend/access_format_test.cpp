#include "frontend/access_format.h"

#include <gtest/gtest.h>

#include "services/telemetry/output.h"
#include "support/fake_request.h"

namespace proxyd::frontend {
namespace {

TEST(AccessFormat, NoLineIsTooLongForAPipe) {
  const std::string text(20'000, 'x');
  const std::string line = text + ' ' + text + ' ' + text;
  const std::string credentials = "Basic " + std::string(160, 'A') + "Ong=";
  test::FakeWorker worker;
  test::FakeRequest sent(worker, text, "/", text);
  sent.head.line = line;
  sent.head.fields.add("Authorization", credentials);
  sent.head.fields.add("Referer", text);
  sent.head.fields.add("User-Agent", text);
  request::Request& request = sent.begun();
  request.client.request_id = text;
  const auto name = std::make_shared<const std::string>(text);
  request.backend = {.backend = name, .server = name, .queued = kForever / 2, .at_backend = kForever / 2};
  request.outcome = {.status = 999,
                     .body_bytes_received = UINT64_MAX,
                     .body_bytes_sent = UINT64_MAX,
                     .total_time = kForever,
                     .fault = http::Fault{http::FaultKind::internal, text, text}};

  const telemetry::Redactor redactor;
  AccessFormat format(redactor);
  for (const config::LogFormat kind : {config::LogFormat::combined, config::LogFormat::json}) {
    format.set_format(kind);
    EXPECT_LE(format.render(request, {}, /*keeps_long_lines=*/false).size() + sizeof(os::IpAddress::Text),
              telemetry::kLongestAtomicLine);
  }
}

}  // namespace
}  // namespace proxyd::frontend
