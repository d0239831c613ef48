// tests/fixtures/certificates-v1 is the folder of a daemon that was killed during an order. It never changes,
// and every later release must read all of it. Its keys protect nothing.
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "process/manager/acme/jws.h"
#include "process/manager/store/store.h"

namespace proxyd::manager {
namespace {

namespace fs = std::filesystem;
using certificates::from_number;

const std::string kDirectory = "https://127.0.0.1:16801/directory";
const fs::path kFixture = PROXYD_SOURCE_DIR "/tests/fixtures/certificates-v1";
const Time kWritten = from_number(1'798'885'706'000);

std::map<fs::path, std::string> files_in(const fs::path& folder) {
  std::map<fs::path, std::string> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_regular_file()) continue;
    std::ifstream file(entry.path());
    files[fs::relative(entry.path(), folder)] = {std::istreambuf_iterator<char>(file), {}};
  }
  return files;
}

class StoreVersion1 : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(::mkdtemp(path_.data()), nullptr);
    fs::copy(kFixture, path_, fs::copy_options::recursive);
    store_.emplace(Files(os::share(os::Fd(::open(path_.c_str(), O_RDONLY | O_DIRECTORY))), path_));
    ASSERT_TRUE(store_->open());
  }
  // Reading sets nothing aside, and rewrites nothing.
  void TearDown() override {
    EXPECT_EQ(files_in(path_), files_in(kFixture));
    fs::remove_all(path_);
  }

  Store::Name load(const std::string& name) { return *store_->load({name, kDirectory}, nullptr, kWritten); }

  std::string path_ = "/tmp/proxyd-store-XXXXXX";
  std::optional<Store> store_;
};

TEST_F(StoreVersion1, HasTheAccount) {
  const Store::Account account = *store_->load_account(kDirectory);
  EXPECT_EQ(thumbprint_of(account.key), "rlgBbG9Kq5eO8TSZ4Z0Ms23pp1Jd3PopAfcwrczBFi0");
  EXPECT_EQ(account.record.thumbprint, thumbprint_of(account.key));
  EXPECT_EQ(account.record.url, "https://127.0.0.1:16801/update/" + account.record.thumbprint);
  EXPECT_EQ(account.record.email, "admin@valid.test");
}

TEST_F(StoreVersion1, HasTheCertificatesAndWhenToRenewThem) {
  const Store::Name name = load("valid.test");
  ASSERT_TRUE(name.certificate);
  EXPECT_EQ(name.certificate->summary.serial, "EE0C946DB9E1C91D7834AF14DC147CAE");
  // The serial's top bit is set, so ARI's form of it starts with a zero byte.
  EXPECT_EQ(name.certificate->renewal_id, "ef_b-fLtRXLT5T1ye8EpqTj9jcc.AO4MlG254ckdeDSvFNwUfK4");
  EXPECT_EQ(name.record.renewal.due_at(*name.certificate), from_number(1'805'264'237'012));
  EXPECT_EQ(name.record.renewal.window,
            (Window{from_number(1'805'106'504'000), from_number(1'805'884'104'000)}));
  EXPECT_EQ(name.record.renewal.check_at, from_number(1'798'907'305'458));
  EXPECT_EQ(name.record.next_challenge, ChallengeType::dns);
  EXPECT_EQ(store_->peek({"*.wild.test", kDirectory}, kWritten)->summary.serial,
            "B6B3713E4B448B9E68BE26C32D2297E9");
}

TEST_F(StoreVersion1, HasTheWaitThatTheAuthorityDemanded) {
  const Store::Name name = load("limited.test");
  ASSERT_TRUE(name.record.backoff);
  EXPECT_EQ(name.record.backoff->ends_at(kWritten, "other settings"), from_number(1'798'896'505'234));
  EXPECT_EQ(name.record.backoff->failures, 1);
  EXPECT_EQ(name.record.backoff->problem.type, "rateLimited");
}

TEST_F(StoreVersion1, HasTheOrderInProgress) {
  const Store::Name name = load("ordering.test");
  ASSERT_TRUE(name.record.order);
  EXPECT_EQ(name.record.order->url, "https://127.0.0.1:16801/poll/1");
  EXPECT_EQ(name.record.order->created_at, from_number(1'798'885'705'234));
  EXPECT_EQ(name.record.dns_value, "lR0UUq9lf7qow1qetOF3qXH-AFF-VD1rayLzNIenZF4");
}

TEST_F(StoreVersion1, HasTheLocalAuthority) {
  const CertificatePtr stored = load("localhost").certificate;
  ASSERT_TRUE(stored);
  EXPECT_EQ(stored->summary.serial, "642C7FCF5BF6B4E793A427EC903C6F42");
  EXPECT_EQ((*store_->sign_locally({"new.localhost", kDirectory}, kWritten))->issuer_key_id,
            stored->issuer_key_id);
}

}  // namespace
}  // namespace proxyd::manager
