#include "bp5/stream/subscription.hpp"

#include <cerrno>

#include "bp5/stream/contact_file.hpp"

namespace bp5 {
namespace {

constexpr u64 kLongestMessage = 64 * kKiB * kMiB;
constexpr double kSecondsBetweenLooks = 0.02;
/// A port that says nothing for so long has been taken over by another program.
constexpr double kSecondsToAnswer = 10;

u32 address_of(const sst::Contact& contact) {
  return contact.host.empty() ? contact.address : resolve_address(contact.host);
}

bool may_pass(const Error& error) {
  return error.fault() == Fault::io && error.code() != EACCES && error.code() != EISDIR;
}

void require_supported(const sst::WriterResponse& writer, std::string_view path) {
  if (writer.marshalling != sst::kBp5Marshalling) {
    fail(Fault::unsupported, "the writer of ", path, " must be given MarshalMethod=BP5");
  }
  if (writer.connects_all_ranks) {
    fail(Fault::unsupported, "the writer of ", path, " must be given CPCommPattern=Min");
  }
}

}  // namespace

void fail_released(std::string_view path, u64 step) {
  fail(Fault::bad_value, "step ", step, " of ", path,
       " has been released: a stream holds only the step that it gave last");
}

void pack_message(const sst::Message& message, Bytes& out) {
  put_sized(out, sst::encode_message(message, sst::Dialect::adios_2_12).record);
}

sst::Message unpack_message(std::string_view name, Cursor& cursor) {
  return sst::decode_message(sst::layout_of(name, sst::Dialect::adios_2_12).description,
                             cursor.sized(name));
}

Subscription::Subscription(std::string path, Team& team, double timeout)
    : path_(std::move(path)), rank_(team.rank()) {
  const Bytes found = team.run({
      .activity = "finding the writer of a stream",
      .decide =
          [&](const Messages&) {
            return copy_of(bytes_of(sst::encode_contact_file(find_writer(timeout))));
          },
  });
  const sst::ContactFile file = sst::decode_contact_file(text_of(found), path_);
  is_writer_bp5_ = sst::decode_contact(file.contact, path_).is_bp5;
  const Bytes answer = team.run({
      .activity = "joining a stream",
      .contribute =
          [&] {
            if (!team.is_root()) take_port(file);
            Bytes own;
            put<u64>(own, handle_);
            append(own, bytes_of(sst::encode_contact(endpoint_.contact())));
            return own;
          },
      .decide =
          [&](const Messages& ranks) {
            enrol(file, ranks, timeout);
            Bytes packed;
            put<sst::Dialect>(packed, writer_.dialect);
            pack_message(writer_, packed);
            return packed;
          },
  });
  Cursor cursor(message_region(answer));
  const auto dialect = cursor.get<sst::Dialect>("dialect");
  writer_ = std::get<sst::WriterResponse>(unpack_message("WriterResponse", cursor));
  writer_.dialect = dialect;
}

Subscription::~Subscription() {
  try {
    const Endpoint::Lock held = endpoint_.lock();
    if (control_) signal(sst::Signal::Kind::reader_close);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): hanging up says the same.
  }
}

void Subscription::take_port(const sst::ContactFile& file) {
  const sst::Contact contact = sst::decode_contact(file.contact, path_);
  if (contact.is_loopback() && !file.machine.empty() && file.machine != own_host_name()) {
    throw Error(Fault::io,
                concat("its writer listens on the loopback of ", file.machine,
                       ": set BP5_ADDRESS there, to an address or the name of an interface"),
                EHOSTUNREACH, path_);
  }
  const u32 own = own_address_towards(address_of(contact));
  const Endpoint::Lock held = endpoint_.lock();
  endpoint_.start(own, false);
}

Link Subscription::connect(const sst::Contact& contact) {
  Link link = endpoint_.connect(address_of(contact), contact.port);
  link->trust(kLongestMessage);
  link->is_to_adios = !contact.is_bp5;
  return link;
}

void Subscription::call_writer(const sst::ContactFile& file) {
  take_port(file);
  Endpoint::Lock held = endpoint_.lock();
  const sst::Contact contact = sst::decode_contact(file.contact, path_);
  control_ = connect(contact);
  endpoint_.send(control_, sst::Query{file.handle, ++last_ticket_});
  const auto has_outcome = [&] { return data_plane_ || !control_->is_open(); };
  endpoint_.wait(held, instant_after(kSecondsToAnswer), has_outcome);
  if (!data_plane_) {
    endpoint_.drop(control_, "it does not answer");
    throw Error(Fault::io,
                concat("no writer is at ", format_address(contact.address, contact.port), " (",
                       control_->loss(), "), so this contact file is stale"),
                ECONNREFUSED, path_);
  }
  if (*data_plane_ != sst::kDataPlane) {
    fail(Fault::unsupported, "the writer of ", path_, " moves its data by ", *data_plane_,
         ": give it DataTransport=WAN");
  }
}

sst::ContactFile Subscription::find_writer(double timeout) {
  for (const Instant deadline = instant_after(timeout);;) {
    try {
      sst::ContactFile file = read_contact_file(path_);
      call_writer(file);
      return file;
    } catch (const Error& error) {
      if (!may_pass(error) || std::chrono::steady_clock::now() >= deadline) throw;
    }
    Endpoint::Lock held = endpoint_.lock();
    endpoint_.wait(held, instant_after(kSecondsBetweenLooks), [] { return false; });
  }
}

void Subscription::enrol(const sst::ContactFile& file, const Messages& ranks, double timeout) {
  Endpoint::Lock held = endpoint_.lock();
  sst::Registration registration{file.handle, ++last_ticket_};
  for (const Bytes& rank : ranks) {
    const auto handle = load<u64>(rank.data());
    registration.ranks.push_back({std::string(text_of(rank).substr(sizeof(u64))), handle, handle});
  }
  endpoint_.send(control_, registration);
  // ADIOS2 answers when it next ends a step, and would then wait for ever if we had left.
  const Instant deadline =
      is_writer_bp5_ ? instant_after(std::max(timeout, kSecondsToAnswer)) : Instant::max();
  endpoint_.wait(held, deadline, [&] { return response_ || !control_->is_open(); });
  if (!response_) {
    endpoint_.drop(control_, "it does not answer");
    fail_lost(control_);
  }
  writer_ = *response_;
  control_->dialect = writer_.dialect;
  data_links_[0] = control_;  // ADIOS2 would reply on this one anyway.
  signal(sst::Signal::Kind::activate);
  try {
    require_supported(writer_, path_);
  } catch (const Error&) {
    signal(sst::Signal::Kind::reader_close);
    throw;
  }
}

void Subscription::signal(sst::Signal::Kind kind, u64 step) {
  endpoint_.send(control_, sst::Signal{kind, writer_.ranks[0].control_handle, step});
}

void Subscription::fail_lost(const Link& link) const {
  fail(Fault::aborted, "the writer of ", path_,
       " has failed, or has dropped this reader for being too slow: ", link->loss());
}

void Subscription::on_message(const Link& link, sst::Message message) {
  if (const auto* const reply = std::get_if<sst::ReadReply>(&message)) {
    if (reply->ticket == sst::ReadReply::kUnasked) return;
    if (target_of(*reply) != nullptr) reads_[reply->ticket].is_done = true;
  } else if (link != control_) {
    return;
  } else if (auto* const step = std::get_if<sst::StepMessage>(&message)) {
    if (step->handle != handle_) fail(Fault::damaged, "it has sent another reader's step");
    const bool has_attributes = !std::ranges::all_of(step->attributes, &Bytes::empty);
    if (!step->records.empty() || has_attributes) messages_.push_back(std::move(*step));
  } else if (const auto* const signal = std::get_if<sst::Signal>(&message)) {
    has_ended_ |= signal->kind == sst::Signal::Kind::writer_close;
  } else if (const auto* const plane = std::get_if<sst::QueryResponse>(&message)) {
    data_plane_ = plane->data_plane;
  } else if (auto* const response = std::get_if<sst::WriterResponse>(&message)) {
    response_ = std::move(*response);
  }
  endpoint_.notify();
}

std::byte* Subscription::target_of(const sst::ReadReply& reply) {
  if (reply.ticket == sst::ReadReply::kUnasked && reply.handle == handle_ &&
      reply.size <= sst::ReadReply::kLongestUnasked) {
    Bytes& data = sent_ahead_[reply.step];
    data.resize(reply.size);
    return data.data();
  }
  const auto found = reads_.find(reply.ticket);
  if (found == reads_.end()) return nullptr;  // The read was interrupted.
  if (reply.handle != handle_ || reply.size != found->second.out.size()) {
    fail(Fault::damaged, "it has sent other data than were asked for");
  }
  return found->second.out.data();
}

void Subscription::hold(std::optional<u64> step) {
  Endpoint::Lock held = endpoint_.lock();
  held_ = step;
  endpoint_.wait(held, Instant::max(), [&] {
    return std::ranges::all_of(reads_, [](const auto& entry) {
      return entry.second.is_done || !entry.second.link->is_open();
    });
  });
}

void Subscription::read(u64 step, std::size_t rank, u64 offset, MutableBytes out) {
  Endpoint::Lock held = endpoint_.lock();
  if (held_ != step) fail_released(path_, step);
  if (const auto ahead = sent_ahead_.find(step); rank == 0 && ahead != sent_ahead_.end()) {
    Region(ahead->second, path_).part(offset, out.size(), "a read");
    std::memcpy(out.data(), ahead->second.data() + offset, out.size());
    return;
  }
  Link& link = data_links_[rank];
  if (!link) link = connect(sst::decode_contact(writer_.ranks.at(rank).contact, path_));
  const u32 ticket = last_ticket_ = last_ticket_ % INT32_MAX + 1;
  const Read& read = reads_[ticket] = {link, out};
  try {
    endpoint_.send(link, sst::ReadRequest{step, offset, out.size(), writer_.ranks[rank].data_handle,
                                          handle_, rank_, ticket});
    endpoint_.wait(held, Instant::max(), [&] { return read.is_done || !link->is_open(); });
    if (!read.is_done) fail_lost(link);
  } catch (...) {
    reads_.erase(ticket);
    throw;
  }
  reads_.erase(ticket);
}

void Subscription::release(u64 step) {
  const Endpoint::Lock held = endpoint_.lock();
  sent_ahead_.erase(sent_ahead_.begin(), sent_ahead_.upper_bound(step));
  signal(sst::Signal::Kind::release, step);
}

std::vector<sst::StepMessage> Subscription::next(double timeout) {
  Endpoint::Lock held = endpoint_.lock();
  if (writer_.distribution == sst::Distribution::on_demand && !has_ended_ &&
      !std::exchange(is_step_requested_, true)) {
    signal(sst::Signal::Kind::request_step);
  }
  const auto first_step = [&] {
    return std::ranges::find_if(messages_, [](const auto& one) { return !one.records.empty(); });
  };
  const auto has_step = [&] { return first_step() != messages_.end(); };
  if (!endpoint_.wait(held, instant_after(timeout),
                      [&] { return has_step() || has_ended_ || !control_->is_open(); })) {
    throw Error(Fault::io, concat("it has had no new step for ", timeout, " s"), ETIMEDOUT, path_);
  }
  if (!has_step() && !has_ended_) fail_lost(control_);
  is_step_requested_ = false;
  const auto end = has_step() ? first_step() + 1 : messages_.end();
  std::vector taken(std::move_iterator(messages_.begin()), std::move_iterator(end));
  messages_.erase(messages_.begin(), end);
  return taken;
}

}  // namespace bp5
