#include "protocol/http/fault.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <type_traits>

namespace proxyd::http {
namespace {

using namespace std::chrono_literals;

static_assert(std::is_trivially_copyable_v<Fault> && sizeof(Fault) <= 64);

TEST(Fault, TakesItsPropertiesFromItsKind) {
  constexpr Fault kFault{FaultKind::connect_failed, "cannot connect"};
  EXPECT_EQ(kFault.status(), 502);
  EXPECT_EQ(kFault.proxy_status(), "connection_refused");
  EXPECT_EQ(kFault.reason(), "connect_failed");
  EXPECT_EQ(kFault.blame(), Blame::server);
  EXPECT_EQ(kClientLeft.status(), 499);
  EXPECT_TRUE(kClientLeft.is_clients());
}

TEST(Fault, KeepsItsOtherFieldsWhenOneIsSet) {
  const Fault fault = wrong_method("only GET", "GET").with_errno(EPIPE).with_retry_after(1500ms);
  EXPECT_EQ(fault.status(), 405);
  EXPECT_EQ(fault.cause, "only GET");
  EXPECT_STREQ(fault.allow, "GET");
  EXPECT_EQ(fault.system_code, EPIPE);
  EXPECT_EQ(fault.retry_after, 2s);
}

TEST(FaultKinds, UseOnlyErrorTypesOfRfc9209) {
  const std::set<std::string_view> registered{"connection_limit_reached",
                                              "connection_read_timeout",
                                              "connection_refused",
                                              "connection_terminated",
                                              "connection_timeout",
                                              "connection_write_timeout",
                                              "destination_ip_unroutable",
                                              "destination_unavailable",
                                              "dns_error",
                                              "dns_timeout",
                                              "http_protocol_error",
                                              "http_request_denied",
                                              "http_request_error",
                                              "http_response_header_section_size",
                                              "http_response_incomplete",
                                              "http_response_timeout",
                                              "http_response_transfer_coding",
                                              "http_upgrade_failed",
                                              "proxy_configuration_error",
                                              "proxy_internal_error",
                                              "proxy_internal_response",
                                              "proxy_loop_detected",
                                              "tls_certificate_error",
                                              "tls_protocol_error"};
  for (const FaultKindInfo& info : kFaultKinds)
    EXPECT_TRUE(registered.contains(info.proxy_status)) << info.proxy_status;
}

TEST(FaultKinds, AgreeOnBlameStatusAndType) {
  for (const FaultKindInfo& info : kFaultKinds) {
    SCOPED_TRACE(static_cast<int>(info.kind));
    EXPECT_TRUE(info.status >= 400 && info.status < 600);
    EXPECT_EQ(info.blame == Blame::client, info.proxy_status.starts_with("http_request_"));
    EXPECT_EQ(info.blame == Blame::overload, info.proxy_status == "connection_limit_reached");
    EXPECT_EQ(info.blame == Blame::proxy, info.proxy_status.starts_with("proxy_"));
    EXPECT_TRUE(info.blame != Blame::overload || info.status == 503);
    EXPECT_TRUE(info.blame != Blame::server || info.status == 502 || info.status == 504);
  }
}

TEST(FaultReasons, CanEachBeCounted) {
  for (size_t index = 0; index < kFaultReasons.size(); ++index)
    EXPECT_GT(std::ranges::count(kFaultKinds, index, &FaultKindInfo::reason_index), 0)
        << kFaultReasons[index];
}

TEST(FaultReasons, SayWhoseFaultItWas) {
  for (const FaultKindInfo& info : kFaultKinds) {
    SCOPED_TRACE(static_cast<int>(info.kind));
    const std::string_view reason = kFaultReasons[info.reason_index];
    EXPECT_TRUE(reason != "internal" || info.blame == Blame::proxy);
    EXPECT_TRUE(reason != "bad_request" || info.status != 429);
  }
}

TEST(FaultReasons, AreDistinctAndKeepTheirPositions) {
  EXPECT_EQ(std::set(kFaultReasons.begin(), kFaultReasons.end()).size(), kFaultReasons.size());
  EXPECT_EQ(kFaultReasons.size(), 53U) << "the counters' layout in shared memory has changed";
  EXPECT_EQ(kFaultReasons.front(), "max_connections");
  EXPECT_EQ(kFaultReasons[47], "internal");
}

}  // namespace
}  // namespace proxyd::http
