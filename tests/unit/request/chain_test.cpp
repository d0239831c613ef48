#include <gtest/gtest.h>

#include "handlers.h"
#include "support/holds.h"

namespace proxyd::request {
namespace {

class Chain : public testing::Test {
 protected:
  test::FakeWorker worker_;
  test::FakeRequest sent_{worker_, "GET", "/page"};
};

// Adds its name to the response's X-Passed.
class MarkingFilter final : public Filter {
 public:
  MarkingFilter(Request& request, http::Stream& stream, std::string_view name, bool splices)
      : Filter(request, stream), name_(name), splices_(splices) {}

 private:
  bool allows_splice() const override { return splices_ || Filter::allows_splice(); }
  void send_head(http::ResponseHead& head) override {
    head.fields.add("X-Passed", name_);
    outer().send_head(head);
  }

  std::string_view name_;
  bool splices_;
};

Step marking(std::string_view name, bool splices = false) {
  return [=](Request& request, http::Stream& stream, HandlerChain next) {
    return make_filter<MarkingFilter>(request, stream, next, name, splices);
  };
}

Step noting(std::string& order, char name) {
  return [&order, name](Request& request, http::Stream& stream, HandlerChain next) {
    order += name;
    return next(request, stream);
  };
}

TEST_F(Chain, ARequestPassesHandlersInOrderAndItsResponsePassesFiltersInReverse) {
  std::string order;
  const Route route =
      route_of({noting(order, 'a'), marking("outer"), noting(order, 'b'), marking("inner"), answering("hi")});
  sent_.run(route);
  EXPECT_EQ(order, "ab");
  EXPECT_EQ(sent_.fields.joined("x-passed"), "inner, outer");
  EXPECT_EQ(sent_.status, 200);
  EXPECT_EQ(sent_.text, "hi");
  EXPECT_TRUE(sent_.has_ended);
}

TEST_F(Chain, ARefusalEndsTheChain) {
  std::string order;
  const Step refusing = [](Request& request, http::Stream& stream, HandlerChain /*next*/) {
    return refuse(request, stream, {http::FaultKind::denied, "no"});
  };
  const Route route = route_of({marking("outer"), refusing, noting(order, 'a'), answering("hi")});
  sent_.run(route);
  EXPECT_EQ(sent_.fault.value().status(), 403);
  EXPECT_EQ(order, "");
  EXPECT_EQ(sent_.status, 0);
}

TEST_F(Chain, OnlyTheChainForErrorsSeesTheFault) {
  const Step showing_cause = [](Request& request, http::Stream& stream, HandlerChain /*next*/) {
    const http::Fault& fault = *request.fault_to_answer;
    return respond(request, stream, fault.status(), fault.cause, kPlainText);
  };
  Route route = route_of({answering("hi")});
  route.error_handlers = route_of({marking("errors"), showing_cause}).handlers;
  Request& request = sent_.begun();
  request.route = &route;
  const http::ResponderPtr responder = request.make_error_responder(sent_, {http::FaultKind::denied, "no"});
  EXPECT_EQ(request.fault_to_answer, nullptr);
  responder->start();
  EXPECT_EQ(sent_.status, 403);
  EXPECT_EQ(sent_.text, "no");
  EXPECT_EQ(sent_.fields.joined("x-passed"), "errors");
}

TEST_F(Chain, AFilterRefusesSplicingUnlessItAllowsIt) {
  const Step splicing = running([](Request& /*request*/, http::Stream& stream) { stream.splice_target(); });
  const Route refused = route_of({marking("a"), marking("b", /*splices=*/true), splicing});
  sent_.run(refused);
  EXPECT_EQ(sent_.splice_questions, 0);
  const Route allowed = route_of({marking("a", /*splices=*/true), marking("b", /*splices=*/true), splicing});
  sent_.run(allowed);
  EXPECT_EQ(sent_.splice_questions, 1);
}

TEST_F(Chain, AnAnswerToHeadHasNoBody) {
  test::FakeRequest sent(worker_, "HEAD", "/");
  const Route route = route_of({answering("hi")});
  sent.run(route);
  EXPECT_EQ(sent.text, "");
  EXPECT_TRUE(sent.has_ended);
  EXPECT_TRUE(sent.fields.has("date"));
}

TEST_F(Chain, ARerouteDropsTheFiltersAndTheRewriteOfTheFirstRoute) {
  const Step rewriting = [](Request& request, http::Stream& stream, HandlerChain next) {
    EXPECT_TRUE(request.is_root());
    request.rewritten_target = {"/other", "/other"};
    return next(request, stream);
  };
  const Route second = route_of({marking("second"), answering("moved")});
  const Route first = route_of({marking("first"), rewriting, rerouting_to(second)});
  sent_.run(first);
  EXPECT_EQ(sent_.text, "moved");
  EXPECT_EQ(sent_.fields.joined("x-passed"), "second");
  EXPECT_EQ(sent_.request.rewritten_target.path, "/page");
  EXPECT_EQ(sent_.request.route, &second);
  EXPECT_FALSE(sent_.request.is_root());
}

TEST_F(Chain, ALoopOfReroutesGets500AtTheDepthLimit) {
  std::string order;
  Route route;
  route = route_of({noting(order, 'a'), rerouting_to(route)});
  sent_.run(route);
  EXPECT_EQ(order.size(), Request::kMaxDepth + 1);
  EXPECT_EQ(sent_.fault.value().status(), 500);
  EXPECT_TRUE(test::holds(sent_.fault.value().cause, "too many times"));
}

TEST_F(Chain, ALoopOfSubrequestsGets500AtTheDepthLimit) {
  std::string order;
  Route route;
  route = route_of({noting(order, 'a'), asking(route)});
  sent_.run(route);
  EXPECT_EQ(order.size(), Request::kMaxDepth + 1);
  EXPECT_EQ(sent_.fault.value().status(), 500);
}

// Reads the body on one route, reroutes, and reads it again on the next.
std::string body_after_reroute(test::FakeRequest& sent, bool buffered) {
  std::string seen;
  const Route second =
      route_of({running([&](Request& /*request*/, http::Stream& stream) { seen = read_available(stream); })});
  const Route first = route_of({running([&](Request& request, http::Stream& stream) {
    request.body->begin(request.head, {}, buffered, request.spool_charge);
    EXPECT_TRUE(request.body->gather());
    EXPECT_EQ(read_available(stream), "upload");
    request.reroute(second);
  })});
  sent.set_body("upload");
  sent.run(first);
  return seen;
}

TEST_F(Chain, ABufferedBodyIsWholeAfterAReroute) {
  EXPECT_EQ(body_after_reroute(sent_, /*buffered=*/true), "upload");
  EXPECT_FALSE(sent_.fault);
}

TEST_F(Chain, AStreamedBodyThatHasBeenReadIsNotPassedOffAsEmpty) {
  EXPECT_EQ(body_after_reroute(sent_, /*buffered=*/false), "");
  EXPECT_EQ(sent_.fault.value().status(), 500);
}

TEST_F(Chain, ASubrequestHasItsParentsClientAndLeavesItsBodyAlone) {
  const Step inspecting = [&](Request& request, http::Stream& stream, HandlerChain next) {
    EXPECT_NE(&request, &sent_.request);
    EXPECT_FALSE(request.is_root());
    EXPECT_EQ(request.client.request_id, sent_.request.client.request_id);
    EXPECT_EQ(request.target.path, "/page");
    EXPECT_EQ(request.body, nullptr);
    EXPECT_EQ(stream.read_body(kKiB).kind, http::BodyRead::Kind::end);
    return next(request, stream);
  };
  const Route inner = route_of({inspecting, answering("from below")});
  const Route outer = route_of({marking("outer"), asking(inner)});
  sent_.set_body("upload");
  sent_.run(outer);
  EXPECT_EQ(sent_.text, "from below");
  EXPECT_EQ(sent_.fields.joined("x-passed"), "outer");
  EXPECT_EQ(sent_.client.unread, "upload");
  EXPECT_TRUE(sent_.request.is_root());
}

TEST_F(Chain, ARerouteOfASubrequestLeavesItsParentOnItsRoute) {
  const Route last = route_of({answering("last")});
  const Route inner = route_of({rerouting_to(last)});
  const Route outer = route_of({marking("outer"), asking(inner)});
  sent_.run(outer);
  EXPECT_EQ(sent_.text, "last");
  EXPECT_EQ(sent_.fields.joined("x-passed"), "outer");
  EXPECT_EQ(sent_.request.route, &outer);
}

}  // namespace
}  // namespace proxyd::request
