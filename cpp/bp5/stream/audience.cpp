#include "bp5/stream/audience.hpp"

#include "bp5/format/marker.hpp"
#include "bp5/format/record.hpp"

namespace bp5 {
namespace {

constexpr u64 kLongestRegistration = 64 * kMiB;
/// For ADIOS2 2.12 to activate, before it is taken for 2.10.
constexpr double kSecondsBetweenOffers = 0.5;
constexpr double kSecondsToHangUp = 1;

[[noreturn]] void refuse_stranger() { fail(Fault::bad_value, "it has shown a wrong handle"); }

}  // namespace

void Audience::on_message(const Link& link, const sst::Message& message) {
  if (const auto* const query = std::get_if<sst::Query>(&message)) {
    if (query->stream_handle != stream_handle_) refuse_stranger();
    link->trust(kLongestRegistration);
    endpoint_->send(link, sst::QueryResponse{query->ticket, std::string(sst::kDataPlane)});
  } else if (const auto* const registration = std::get_if<sst::Registration>(&message)) {
    enrol(link, *registration);
  } else if (const auto* const signal = std::get_if<sst::Signal>(&message)) {
    on_signal(link, *signal);
  } else if (!link->is_trusted()) {
    refuse_stranger();
  }
}

void Audience::enrol(const Link& link, const sst::Registration& registration) {
  if (registration.stream_handle != stream_handle_) refuse_stranger();
  link->trust(kLongestRegistration);
  const sst::RankContact& first = registration.ranks[0];
  const bool is_bp5 = sst::decode_contact(first.contact, "a reader").is_bp5;
  Reader& reader =
      readers_.emplace_back(Reader{link, first.control_handle, registration.ticket, is_bp5});
  link->is_to_adios = !is_bp5;
  respond(reader, sst::Dialect::adios_2_12);
  if (is_bp5) {  // At once, since its opening may return before we hear it activate.
    reader.is_active = true;
    endpoint_->notify();
  } else {
    reader.second_offer = instant_after(kSecondsBetweenOffers);
  }
}

void Audience::respond(const Reader& reader, sst::Dialect dialect) {
  sst::WriterResponse response{reader.ticket, ranks_, options_.distribution};
  for (sst::RankContact& rank : response.ranks) {
    rank.control_handle = reader.handles.at(static_cast<std::size_t>(dialect));
  }
  reader.link->dialect = dialect;
  endpoint_->send(reader.link, response);
}

Instant Audience::on_time() {
  Instant due = Instant::max();
  for (Reader& reader : readers_) {
    if (reader.second_offer <= std::chrono::steady_clock::now()) {
      reader.second_offer = Instant::max();
      respond(reader, sst::Dialect::adios_2_10);
    }
    due = std::min(due, reader.second_offer);
  }
  return due;
}

void Audience::on_signal(const Link& link, const sst::Signal& signal) {
  const auto reader = std::ranges::find_if(readers_, [&](const Reader& one) {
    return one.link == link && std::ranges::count(one.handles, signal.handle) > 0;
  });
  if (reader == readers_.end()) return link->is_trusted() ? void() : refuse_stranger();
  switch (signal.kind) {
    case sst::Signal::Kind::activate:
      reader->is_active = true;
      reader->second_offer = Instant::max();
      link->dialect = static_cast<sst::Dialect>(signal.handle == reader->handles[0] ? 0 : 1);
      break;
    case sst::Signal::Kind::request_step:
      ++reader->requests;
      break;
    case sst::Signal::Kind::release:  // ADIOS2 forgets to release some that it skips.
      reader->held_steps.erase(reader->held_steps.begin(),
                               reader->held_steps.upper_bound(signal.step));
      break;
    default:
      readers_.erase(reader);
  }
  distribute();
  endpoint_->notify();
}

void Audience::on_loss(const Link& link) {
  std::erase_if(readers_, [&](const Reader& reader) {
    if (reader.link == link && !reader.held_steps.empty()) {
      warnings_.push_back(concat("a reader has gone in the middle of step ",
                                 *reader.held_steps.begin(), ": ", link->loss()));
    }
    return reader.link == link;
  });
  distribute();
}

std::vector<Audience::Reader*> Audience::active_readers() {
  std::vector<Reader*> active;
  for (Reader& reader : readers_) {
    if (reader.is_active) active.push_back(&reader);
  }
  return active;
}

void Audience::distribute() {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    std::vector<Reader*> chosen = active_readers();
    if (options_.distribution == sst::Distribution::on_demand && !chosen.empty()) {
      std::erase_if(chosen, [](const Reader* reader) { return reader->requests == 0; });
      if (chosen.empty()) return;
    }
    if (options_.distribution != sst::Distribution::all && !chosen.empty()) {
      chosen = {chosen[turn_++ % chosen.size()]};
    }
    Queued& step = waiting_.front();
    const std::vector<Attribute> markers = take_in(std::move(step.attributes));
    for (Reader* reader : chosen) {
      send_step(*reader, step, markers);
      reader->held_steps.insert(step.number);
      reader->requests -= std::min<u64>(reader->requests, 1);
    }
  }
  tell_of_end();
}

std::vector<Attribute> Audience::take_in(std::vector<Attribute> attributes) {
  std::vector<Attribute> markers;
  const u64 version = attributes_version_ + 1;
  for (Attribute& attribute : attributes) {
    if (attribute.name.starts_with(kOwnPrefix)) {
      markers.push_back(std::move(attribute));
      continue;
    }
    auto& known = attributes_[attribute.name];
    known = {std::move(attribute), attributes_version_ = version};
  }
  return markers;
}

void Audience::send_step(Reader& reader, const Queued& step,
                         const std::vector<Attribute>& markers) {
  std::vector<Attribute> attributes = reader.is_bp5 ? markers : std::vector<Attribute>();
  if (reader.attributes_version < attributes_version_) {
    for (const auto& [name, known] : attributes_) {
      // With each record of attributes, ADIOS2 forgets the earlier ones.
      if (!reader.is_bp5 || known.second > reader.attributes_version)
        attributes.push_back(known.first);
    }
    reader.attributes_version = attributes_version_;
  }
  sst::StepMessage message{reader.own_handle, step.number, {}, step.records};
  message.attributes.resize(ranks_.size());
  if (!attributes.empty()) {
    message.attributes[0] = reader.is_bp5 ? encode_marked_attributes(std::move(attributes))
                                          : encode_attributes(attributes);
    if (reader.formats.insert(attribute_format().id).second)
      message.formats.push_back(attribute_format());
  }
  for (const Bytes& record : step.records) {
    const FormatId id = Record::format_of(message_region(record));
    if (reader.formats.insert(id).second) message.formats.push_back({id, formats_.at(id)});
  }
  if (const Bytes& data = step.small_data; !data.empty() && reader.is_bp5) {
    const sst::ReadReply ahead{step.number, data.size(), reader.own_handle,
                               sst::ReadReply::kUnasked};
    endpoint_->send(reader.link, ahead, data, nullptr, Endpoint::Timing::with_the_next);
  }
  endpoint_->send(reader.link, std::move(message));
}

void Audience::tell_of_end() {
  if (!end_) return;
  take_in(std::exchange(end_->attributes, {}));
  for (Reader* reader : active_readers()) {
    if (std::exchange(reader->is_told_of_end, true)) continue;
    // As the notice of a discarded step. ADIOS2 has no place for them.
    if (reader->is_bp5) send_step(*reader, *end_, {});
    const u64 last = std::max<u64>(end_->number, 1) - 1;
    endpoint_->send(reader->link,
                    sst::Signal{sst::Signal::Kind::writer_close, reader->own_handle, last});
  }
}

Extents Audience::queued_steps() const {
  std::set<u64> steps;
  for (const Reader& reader : readers_)
    steps.insert(reader.held_steps.begin(), reader.held_steps.end());
  for (const Queued& step : waiting_) steps.insert(step.number);
  return {steps.begin(), steps.end()};
}

void Audience::await_readers(Endpoint::Lock& held) {
  const auto are_there = [&] { return active_readers().size() >= options_.readers; };
  if (endpoint_->wait(held, instant_after(options_.reader_timeout), are_there)) return;
  warnings_.push_back(concat("only ", active_readers().size(), " of ", options_.readers,
                             " readers have come in ", options_.reader_timeout,
                             " s, and the writer goes on"));
}

void Audience::await_queue_below(Endpoint::Lock& held, std::size_t size) {
  for (Extents before; (before = queued_steps()).size() >= size;) {
    const auto has_changed = [&] { return queued_steps() != before; };
    if (endpoint_->wait(held, instant_after(options_.reader_timeout), has_changed)) continue;
    drop_readers_of(before[0]);
  }
}

bool Audience::has_room_now() {
  const Extents queued = queued_steps();
  if (queued.size() < options_.queue_limit) return true;
  if (queued != full_queue_) {
    full_queue_ = queued;
    full_queue_due_ = instant_after(options_.reader_timeout);
  } else if (full_queue_due_ <= std::chrono::steady_clock::now()) {
    drop_readers_of(queued[0]);
  }
  return queued_steps().size() < options_.queue_limit;
}

void Audience::drop_readers_of(u64 step) {
  const bool is_unasked_for = !waiting_.empty() && waiting_.front().number == step;
  std::erase_if(readers_, [&](const Reader& reader) {
    if (!reader.is_active || !(is_unasked_for || reader.held_steps.contains(step))) return false;
    warnings_.push_back(concat("a reader is dropped, since step ", step, " has waited ",
                               options_.reader_timeout, " s for it"));
    endpoint_->drop(reader.link, "it is too slow");
    return true;
  });
  distribute();
}

void Audience::publish(Endpoint::Lock& held, u64 number, StepMetadata step, ByteSpan data) {
  const u64 limit = options_.queue_limit;
  if (limit > 0 && !options_.discards) await_queue_below(held, limit);
  for (Format& format : step.formats) formats_[format.id] = std::move(format.description);
  if (limit > 0 && options_.discards && !has_room_now()) {
    for (const Attribute& attribute : step.attributes) {
      if (!attribute.name.starts_with(kOwnPrefix)) of_discarded_[attribute.name] = attribute;
    }
    return;
  }
  Queued& queued = waiting_.emplace_back(Queued{number});
  if (data.size() <= sst::ReadReply::kLongestUnasked) append(queued.small_data, data);
  for (auto& [name, attribute] : std::exchange(of_discarded_, {}))
    queued.attributes.push_back(std::move(attribute));
  std::ranges::move(step.attributes, std::back_inserter(queued.attributes));
  for (WriterRecord& record : step.records) queued.records.push_back(std::move(record.bytes));
  distribute();
}

void Audience::close(Endpoint::Lock& held, u64 step_count,
                     std::vector<Attribute> closing_attributes) {
  Queued& end = end_.emplace(Queued{step_count});
  for (const auto& [name, attribute] : of_discarded_) end.attributes.push_back(attribute);
  std::ranges::move(closing_attributes, std::back_inserter(end.attributes));
  distribute();
  await_queue_below(held, 1);
  // Closing with bytes unread would reset a connection, and might take the last message with it.
  for (const Reader& reader : readers_) endpoint_->end(reader.link);
  endpoint_->wait(held, instant_after(kSecondsToHangUp), [&] { return readers_.empty(); });
}

}  // namespace bp5
