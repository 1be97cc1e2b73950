// A reader rank's connections to the ranks of a writer.
#pragma once

#include "bp5/comm/team.hpp"
#include "bp5/stream/endpoint.hpp"

namespace bp5 {

/// Thread-safe.
class Subscription final : Endpoint::Handler {
 public:
  /// Collective. Waits `timeout` seconds for a contact file at `path` whose writer lives.
  Subscription(std::string path, Team& team, double timeout);
  /// Leaves the stream.
  ~Subscription() override;

  const sst::WriterResponse& writer() const { return writer_; }
  bool is_writer_bp5() const { return is_writer_bp5_; }

  /// Makes `step` the one whose data may be read. Waits for the reads that are under way.
  void hold(std::optional<u64> step);
  /// Fills `out` from the data of one of the writer's ranks.
  void read(u64 step, std::size_t rank, u64 offset, MutableBytes out);

  // Only for rank 0.
  void release(u64 step);
  /// The notices of discarded steps, and then the next step, unless the stream has ended.
  std::vector<sst::StepMessage> next(double timeout);

 private:
  struct Read {
    Link link;
    MutableBytes out;
    bool is_done = false;
  };

  /// On rank 0.
  sst::ContactFile find_writer(double timeout);
  void call_writer(const sst::ContactFile& file);
  void enrol(const sst::ContactFile& file, const Messages& ranks, double timeout);
  /// One from which the writer can be reached.
  void take_port(const sst::ContactFile& file);
  Link connect(const sst::Contact& contact);
  void signal(sst::Signal::Kind kind, u64 step = 0);
  [[noreturn]] void fail_lost(const Link& link) const;

  void on_message(const Link& link, sst::Message message) override;
  void on_loss(const Link& /*link*/) override {}
  std::byte* target_of(const sst::ReadReply& reply) override;

  std::string path_;
  std::size_t rank_;
  u64 handle_ = random_handle();
  sst::WriterResponse writer_;
  bool is_writer_bp5_ = false;

  // The endpoint's lock guards these. Its thread ends before they do.
  Link control_;
  std::map<std::size_t, Link> data_links_;
  std::optional<std::string> data_plane_;
  std::optional<sst::WriterResponse> response_;
  std::deque<sst::StepMessage> messages_;
  bool is_step_requested_ = false;
  bool has_ended_ = false;
  std::optional<u64> held_;
  std::map<u32, Read> reads_;
  std::map<u64, Bytes> sent_ahead_;  ///< The data of the writer's rank 0, by step.
  u32 last_ticket_ = 0;
  Endpoint endpoint_{*this};
};

/// Throws `Fault::bad_value`, for the use of a step that is no longer held.
[[noreturn]] void fail_released(std::string_view path, u64 step);

/// For a message that rank 0 passes on to the others, and the reverse.
void pack_message(const sst::Message& message, Bytes& out);
sst::Message unpack_message(std::string_view name, Cursor& cursor);

}  // namespace bp5
