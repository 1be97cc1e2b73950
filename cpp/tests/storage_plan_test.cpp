#include "bp5/storage/plan.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

std::vector<ByteRange> requests_for(const std::vector<ByteRange>& ranges) {
  std::vector<ByteRange> requests;
  for (const auto& request : plan_requests(ranges, {.gap = 10, .request_size = 100}).requests) {
    requests.push_back(request.range);
  }
  return requests;
}

TEST(Plan, JoinsAcrossAGapUpToTheRequestSize) {
  using Ranges = std::vector<ByteRange>;
  EXPECT_EQ(requests_for({}), Ranges{});
  EXPECT_EQ(requests_for({{0, 15, 5}, {0, 0, 5}}), (Ranges{{0, 0, 20}}));
  EXPECT_EQ(requests_for({{0, 0, 5}, {0, 16, 5}}), (Ranges{{0, 0, 5}, {0, 16, 5}}));
  EXPECT_EQ(requests_for({{1, 0, 5}, {0, 5, 5}}), (Ranges{{0, 5, 5}, {1, 0, 5}}));
  EXPECT_EQ(requests_for({{0, 0, 60}, {0, 60, 40}}), (Ranges{{0, 0, 100}}));
  EXPECT_EQ(requests_for({{0, 0, 60}, {0, 60, 41}}), (Ranges{{0, 0, 60}, {0, 60, 41}}));
  EXPECT_EQ(requests_for({{0, 0, 500}}), (Ranges{{0, 0, 500}}));
}

TEST(Plan, ServesEveryRangeOnceFromARequestThatHoldsIt) {
  Random random(1);
  for (int round = 0; round < 500; ++round) {
    std::vector<ByteRange> ranges(random.below(30));
    for (ByteRange& range : ranges) range = {random.below(2), random.below(900), random.below(70)};
    const Plan plan = plan_requests(ranges, {.gap = random.below(50), .request_size = 100});
    Extents served(ranges.size());
    for (const Plan::Request& request : plan.requests) {
      EXPECT_LE(request.range.size, 100);
      for (const std::size_t i : plan.served_by(request)) {
        ++served[i];
        EXPECT_TRUE(ranges[i].file == request.range.file &&
                    ranges[i].position >= request.range.position &&
                    ranges[i].end() <= request.range.end());
      }
    }
    ASSERT_EQ(served, Extents(ranges.size(), 1));
  }
}

TEST(StorageTraits, OnlyKnownFileSystemsCountAsLocal) {
  // Lustre, GPFS, BeeGFS, CephFS, FUSE and so DAOS, and one that does not exist.
  for (const u32 type : {0x0BD00BD0U, 0x47504653U, 0x19830326U, 0x00C36400U, 0x65735546U, 1U}) {
    EXPECT_EQ(kind_of_file_system(type), StorageKind::network) << type;
  }
  for (const u32 type : {0x6969U, 0xFE534D42U})
    EXPECT_EQ(kind_of_file_system(type), StorageKind::nfs);
  for (const u32 type : {0xEF53U, 0x01021994U})
    EXPECT_EQ(kind_of_file_system(type), StorageKind::local);
}

TEST(StorageTraits, RequestsFollowTheBlockSize) {
  const StorageTraits gpfs = StorageTraits::of(StorageKind::network, 16 * kMiB);
  EXPECT_EQ(gpfs.request_end(5), 16 * kMiB);
  const StorageTraits lustre = StorageTraits::of(StorageKind::network, 4 * kKiB);
  EXPECT_EQ(lustre.request_end(kMiB + 5), 5 * kMiB);
  EXPECT_EQ(lustre.shared_by(128).in_flight, 1);
  const StorageTraits chosen = StorageChoice{StorageKind::local, 7}.applied_to(gpfs);
  EXPECT_TRUE(chosen == StorageTraits{.gap = 7});
}

}  // namespace
}  // namespace bp5
