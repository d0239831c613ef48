#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace proxyd::sim {

// An injected event that may make a request fail. Short transfers, small windows, reloads and drains are not
// faults, and must fail no request.
struct Fault {
  std::string_view name;
  size_t rarity = 1;  // divides the probability; high for faults that can occur at every step
};

// The rarity of a fault that few responses give a chance for. It takes every second chance.
inline constexpr size_t kSeldomPossible = 0;

inline constexpr Fault kClientStalls{"client stalls", 8};
inline constexpr Fault kClientResets{"client resets", 16};
inline constexpr Fault kClientCloses{"client closes", 16};
inline constexpr Fault kClientHalfCloses{"client half-closes", 8};
inline constexpr Fault kClientCancels{"client cancels a stream", 8};
inline constexpr Fault kClientBreaksChunk{"client breaks a chunk"};
inline constexpr Fault kConnectRefused{"connect is refused"};
inline constexpr Fault kConnectSlow{"connect is slow"};
inline constexpr Fault kNoDescriptor{"descriptors run out"};
inline constexpr Fault kServerStalls{"server stalls", 8};
inline constexpr Fault kServerResets{"server resets", 16};
inline constexpr Fault kServerEarly{"server answers early", kSeldomPossible};
inline constexpr Fault kServerTruncates{"server truncates"};
inline constexpr Fault kServerWithholds{"server gives no answer"};
inline constexpr Fault kServerExceeds{"server sends excess bytes"};
inline constexpr Fault kServerSendsLateBody{"server sends a body after HEAD or 204"};
inline constexpr Fault kServerSendsStrayLine{"server sends a stray line"};
inline constexpr Fault kServerBreaksChunk{"server breaks a chunk"};
inline constexpr Fault kServerDropsIdle{"server drops a kept connection"};
inline constexpr Fault kFastcgiMalformsHead{"FastCGI script prints a malformed head"};
inline constexpr Fault kFastcgiMalformsRecord{"FastCGI server sends a malformed record"};
inline constexpr Fault kFastcgiOmitsEnd{"FastCGI server closes without END_REQUEST"};
inline constexpr Fault kFastcgiScriptDies{"FastCGI script dies", kSeldomPossible};
inline constexpr Fault kUwsgiMalformsHead{"uwsgi server sends a malformed head"};
inline constexpr Fault kHttp2RefusesStream{"HTTP/2 server refuses a stream"};
inline constexpr Fault kHttp2ResetsStream{"HTTP/2 server resets a stream", 8};
inline constexpr Fault kHttp2GoesAway{"HTTP/2 server sends GOAWAY", 8};
inline constexpr Fault kHttp2LowersLimit{"HTTP/2 server lowers its stream limit", 8};
inline constexpr Fault kHttp2Closes{"HTTP/2 server closes", 16};
inline constexpr Fault kHttp2MalformsHead{"HTTP/2 server sends a malformed head"};
inline constexpr Fault kHttp2MalformsTrailers{"HTTP/2 server sends malformed trailers", kSeldomPossible};
inline constexpr Fault kHttp2EndsShort{"HTTP/2 server ends a body short of its length", kSeldomPossible};
inline constexpr Fault kHttp2MalformsFrame{"HTTP/2 server sends a malformed frame", 16};
inline constexpr Fault kPoolFull{"thread pool is full"};
inline constexpr Fault kPoolStaysFull{"thread pool stays full"};
inline constexpr Fault kPoolSlow{"pool task is slow"};
inline constexpr Fault kFileReadFails{"file read fails"};
inline constexpr Fault kTaskThrows{"pool task throws", 2};
inline constexpr Fault kTightLimits{"limits are tight"};
inline constexpr Fault kWorkerStops{"worker stops at once"};

inline constexpr std::array kFaults{&kClientStalls,
                                    &kClientResets,
                                    &kClientCloses,
                                    &kClientHalfCloses,
                                    &kClientCancels,
                                    &kClientBreaksChunk,
                                    &kConnectRefused,
                                    &kConnectSlow,
                                    &kNoDescriptor,
                                    &kServerStalls,
                                    &kServerResets,
                                    &kServerEarly,
                                    &kServerTruncates,
                                    &kServerWithholds,
                                    &kServerExceeds,
                                    &kServerBreaksChunk,
                                    &kServerDropsIdle,
                                    &kPoolFull,
                                    &kTaskThrows,
                                    &kTightLimits,
                                    &kWorkerStops,
                                    &kServerSendsLateBody,
                                    &kServerSendsStrayLine,
                                    &kPoolStaysFull,
                                    &kPoolSlow,
                                    &kFileReadFails,
                                    &kFastcgiMalformsHead,
                                    &kFastcgiMalformsRecord,
                                    &kFastcgiOmitsEnd,
                                    &kFastcgiScriptDies,
                                    &kUwsgiMalformsHead,
                                    &kHttp2RefusesStream,
                                    &kHttp2ResetsStream,
                                    &kHttp2GoesAway,
                                    &kHttp2LowersLimit,
                                    &kHttp2Closes,
                                    &kHttp2MalformsHead,
                                    &kHttp2MalformsTrailers,
                                    &kHttp2EndsShort,
                                    &kHttp2MalformsFrame};

}  // namespace proxyd::sim
