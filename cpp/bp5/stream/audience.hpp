// Which reader gets which step, and how long the writer waits for them.
#pragma once

#include <list>

#include "bp5/stream/endpoint.hpp"
#include "bp5/write/metadata/step_metadata.hpp"

namespace bp5 {

/// docs/streams.md describes them.
struct StreamOptions {
  u64 readers = 1;
  u64 queue_limit = 2;  ///< 0 for none.
  bool discards = false;
  sst::Distribution distribution = sst::Distribution::all;
  double reader_timeout = 600;
  std::string address;  ///< Empty for loopback.
  u32 contact_permissions = 0600;
};

/// Rank 0's side of the control connections. Every call needs the endpoint's lock.
class Audience {
 public:
  /// Borrows `endpoint`. `ranks` are the writer's.
  Audience(Endpoint& endpoint, const StreamOptions& options, std::vector<sst::RankContact> ranks)
      : endpoint_(&endpoint), options_(options), ranks_(std::move(ranks)) {}

  /// The password in the contact file.
  u64 stream_handle() const { return stream_handle_; }

  // As in `Endpoint::Handler`.
  void on_message(const Link& link, const sst::Message& message);
  void on_loss(const Link& link);
  Instant on_time();

  // None of these three waits longer than `reader_timeout` for a reader's next move.
  void await_readers(Endpoint::Lock& held);
  /// `data` are rank 0's.
  void publish(Endpoint::Lock& held, u64 number, StepMetadata step, ByteSpan data);
  /// Tells the readers, and waits until they have released every step.
  void close(Endpoint::Lock& held, u64 step_count, std::vector<Attribute> closing_attributes);

  /// The steps whose data may still be asked for.
  Extents queued_steps() const;
  /// What has happened to readers since the last call.
  std::vector<std::string> take_warnings() { return std::exchange(warnings_, {}); }

 private:
  struct Reader {
    Link link;
    u64 own_handle = 0;  ///< The one that it gave.
    u32 ticket = 0;
    bool is_bp5 = false;
    /// By dialect. The one with which it activates tells its version.
    std::array<u64, 2> handles{random_handle(), random_handle()};
    Instant second_offer = Instant::max();
    bool is_active = false;
    bool is_told_of_end = false;
    u64 requests = 0;
    std::set<u64> held_steps{};
    std::set<FormatId> formats{};
    u64 attributes_version = 0;
  };

  struct Queued {
    u64 number = 0;
    std::vector<Bytes> records;
    std::vector<Attribute> attributes;
    Bytes small_data;  ///< Rank 0's, if they go ahead of the step.
  };

  void enrol(const Link& link, const sst::Registration& registration);
  void respond(const Reader& reader, sst::Dialect dialect);
  void on_signal(const Link& link, const sst::Signal& signal);
  std::vector<Reader*> active_readers();
  /// Gives the waiting steps out, as far as there are readers for them.
  void distribute();
  /// Returns bp5's markers, which hold for this step alone.
  std::vector<Attribute> take_in(std::vector<Attribute> attributes);
  void send_step(Reader& reader, const Queued& step, const std::vector<Attribute>& markers);
  void tell_of_end();
  /// Drops readers that keep it waiting.
  void await_queue_below(Endpoint::Lock& held, std::size_t size);
  /// For a writer that discards. Drops readers that have kept the queue full for too long.
  bool has_room_now();
  /// Those that hold `step`, or fail to ask for it.
  void drop_readers_of(u64 step);

  Endpoint* endpoint_;
  StreamOptions options_;
  std::vector<sst::RankContact> ranks_;
  u64 stream_handle_ = random_handle();
  std::list<Reader> readers_;
  std::size_t turn_ = 0;
  std::deque<Queued> waiting_;
  Extents full_queue_;  ///< As it was when a step was last discarded.
  Instant full_queue_due_;
  std::map<FormatId, Bytes> formats_;
  /// As of the last step that was given out, each with the version that set it.
  std::map<std::string, std::pair<Attribute, u64>> attributes_;
  u64 attributes_version_ = 0;
  std::map<std::string, Attribute> of_discarded_;  ///< They go with the next step.
  std::optional<Queued> end_;  ///< Once closing: the number of steps, and the last attributes.
  std::vector<std::string> warnings_;
};

}  // namespace bp5
