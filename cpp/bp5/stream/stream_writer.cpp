#include "bp5/stream/stream_writer.hpp"

#include "bp5/stream/contact_file.hpp"

namespace bp5 {
namespace {

/// What one rank has put in one step.
class Payload {
 public:
  ByteSpan bytes() const { return {memory_.get(), size_}; }
  void clear() { size_ = 0; }

  void reserve(u64 size) {
    if (size <= capacity_) return;
    // Unlike a vector's growing, this moves large blocks without a copy, and touches no new page.
    void* const grown = std::realloc(memory_.get(), size + size / 2);
    if (grown == nullptr) throw std::bad_alloc();
    std::ignore = memory_.release();
    memory_.reset(static_cast<std::byte*>(grown));
    capacity_ = size + size / 2;
  }

  void write(u64 position, ByteSpan bytes) {
    if (bytes.empty()) return;
    reserve(position + bytes.size());
    if (position > size_) std::memset(memory_.get() + size_, 0, position - size_);
    std::memcpy(memory_.get() + position, bytes.data(), bytes.size());
    size_ = std::max(size_, position + bytes.size());
  }

 private:
  std::unique_ptr<std::byte, void (*)(void*)> memory_{nullptr, std::free};
  u64 capacity_ = 0;
  u64 size_ = 0;
};

u32 address_to_listen_on(const std::string& given, const Team& team) {
  if (given.empty() && team.ranks_on_node() < team.size()) {
    fail(Fault::bad_value, "a stream from several nodes cannot listen on loopback: set ",
         "BP5_ADDRESS, or address=, to the name of an interface, such as ib0");
  }
  const u32 address = given.empty() ? kLoopback : resolve_address(given);
  if (address == 0) fail(Fault::bad_value, "a stream listens on one address, and not on ", given);
  return address;
}

/// Each rank serves its own data, and rank 0 also the audience.
class StreamWriter final : public StepStream, Endpoint::Handler {
 public:
  StreamWriter(const std::string& path, Team& team, const StreamOptions& options) {
    team.run({
        .activity = "opening a stream",
        .contribute =
            [&] {
              const u32 address = address_to_listen_on(options.address, team);
              const Endpoint::Lock held = endpoint_.lock();
              endpoint_.start(address, true);
              Bytes own;
              put<u64>(own, data_handle_);
              append(own, bytes_of(sst::encode_contact(endpoint_.contact())));
              return own;
            },
        .decide =
            [&](const Messages& ranks) {
              gather_audience(path, ranks, options);
              return Bytes();
            },
    });
  }

  void begin_step(u64 step) override {
    step_ = step;
    const Endpoint::Lock held = endpoint_.lock();
    // One that is still being sent, to a reader that has been dropped, is not ours to fill.
    std::erase_if(spare_, [](const auto& payload) { return payload.use_count() > 1; });
    if (spare_.empty()) spare_.push_back(std::make_shared<Payload>());
    filling_ = std::move(spare_.back());
    spare_.pop_back();
    filling_->clear();
  }

  void expect(u64 /*subfile*/, u64 position, u64 size) override {
    filling_->reserve(position + size);
  }

  void write(u64 /*subfile*/, u64 position, ByteSpan bytes, ByteSpan tail) override {
    filling_->write(position, bytes);
    filling_->write(position + bytes.size(), tail);
  }

  void settle(bool /*sync*/) override {
    const Endpoint::Lock held = endpoint_.lock();
    if (filling_) payloads_[step_] = std::exchange(filling_, nullptr);
  }

  void keep_only(ExtentSpan steps) override {
    constexpr std::size_t kMostSpare = 3;
    const Endpoint::Lock held = endpoint_.lock();
    std::erase_if(payloads_, [&](const auto& entry) {
      if (std::ranges::binary_search(steps, entry.first)) return false;
      if (spare_.size() < kMostSpare) spare_.push_back(entry.second);
      return true;
    });
  }

  Extents wanted_steps() override {
    const Endpoint::Lock held = endpoint_.lock();
    return audience_->queued_steps();
  }

  std::vector<std::string> take_warnings() override {
    const Endpoint::Lock held = endpoint_.lock();
    return audience_ ? audience_->take_warnings() : std::vector<std::string>();
  }

  const ResumePoint& state() const override { return state_; }
  void use_subfiles(u64 count) override { state_.subfile_sizes.resize(count); }

  void commit(StepMetadata step, bool is_closing) override {
    if (is_closing) {
      state_.closing_attributes = std::move(step.attributes);
      return;
    }
    const Timed timed(Activity::waiting);
    Endpoint::Lock held = endpoint_.lock();
    const auto own = payloads_.find(state_.step_count);
    const ByteSpan data = own == payloads_.end() ? ByteSpan() : own->second->bytes();
    audience_->publish(held, state_.step_count, std::move(step), data);
    ++state_.step_count;
  }

  void finish() override {
    contact_file_.reset();
    Endpoint::Lock held = endpoint_.lock();
    audience_->close(held, state_.step_count, std::move(state_.closing_attributes));
  }

  /// The readers hear of no end, and so raise.
  void abandon() override { contact_file_.reset(); }

 private:
  void gather_audience(const std::string& path, const Messages& ranks,
                       const StreamOptions& options) {
    std::vector<sst::RankContact> contacts;
    for (const Bytes& rank : ranks) {
      contacts.push_back(
          {std::string(text_of(rank).substr(sizeof(u64))), 0, load<u64>(rank.data())});
    }
    auto audience = std::make_unique<Audience>(endpoint_, options, contacts);
    const sst::ContactFile contents{audience->stream_handle(), contacts[0].contact,
                                    own_host_name()};
    Endpoint::Lock held = endpoint_.lock();
    audience_ = std::move(audience);
    contact_file_.emplace(path, contents, options.contact_permissions);
    audience_->await_readers(held);
  }

  void on_message(const Link& link, sst::Message message) override {
    if (const auto* const request = std::get_if<sst::ReadRequest>(&message)) {
      return reply(link, *request);
    }
    if (!audience_) fail(Fault::bad_value, "this rank serves only data");
    audience_->on_message(link, message);
  }

  /// SST has no reply for an error, so the connection ends.
  void reply(const Link& link, const sst::ReadRequest& request) {
    if (request.handle != data_handle_) fail(Fault::bad_value, "it has shown a wrong handle");
    if (!link->is_trusted()) link->trust(64 * kKiB);
    const auto found = payloads_.find(request.step);
    if (found == payloads_.end()) fail(Fault::bad_value, "it has asked for a step that is gone");
    const ByteSpan all = found->second->bytes();
    Region(all, "a step").part(request.offset, request.size, "a request");
    endpoint_.send(link,
                   sst::ReadReply{request.step, request.size, request.reply_handle, request.ticket},
                   all.subspan(request.offset, request.size), found->second);
  }

  void on_loss(const Link& link) override {
    if (audience_) audience_->on_loss(link);
  }

  Instant on_time() override { return audience_ ? audience_->on_time() : Instant::max(); }

  u64 data_handle_ = random_handle();
  u64 step_ = 0;
  std::shared_ptr<Payload> filling_;
  ResumePoint state_;
  std::optional<PublishedContact> contact_file_;
  // The endpoint's lock guards these three. Its thread ends before they do.
  std::map<u64, std::shared_ptr<Payload>> payloads_;
  std::vector<std::shared_ptr<Payload>> spare_;
  std::unique_ptr<Audience> audience_;
  Endpoint endpoint_{*this};
};

}  // namespace

std::shared_ptr<StepStream> open_stream(const std::string& path, Team& team,
                                        const StreamOptions& options) {
  return std::make_shared<StreamWriter>(path, team, options);
}

}  // namespace bp5
