#include "bp5/comm/team.hpp"

#include "bindings.hpp"
#include "bp5/write/transport/subfile_assignment.hpp"

namespace bp5::python {
namespace {

Bytes contents_of(const py::buffer& buffer) {
  const py::buffer_info info = buffer.request();
  const auto* first = static_cast<const std::byte*>(info.ptr);
  return {first, first + info.size * info.itemsize};
}

/// Messages of any size through the mpi4py communicator of a `bp5._base.channel.Channel`. May be
/// called with or without the GIL. It runs no Python code, so no signal handler can raise in
/// mid-exchange.
class ChannelComm final : public Comm {
 public:
  explicit ChannelComm(const py::object& channel)
      : comm_(keep_alive(channel.attr("comm"))),
        status_(keep_alive(channel.attr("status"))),
        rank_(channel.attr("rank").cast<std::size_t>()),
        nodes_(channel.attr("nodes").cast<std::vector<u64>>()) {}

  std::size_t rank() const override { return rank_; }
  const std::vector<u64>& nodes() const override { return nodes_; }

  void send(std::size_t to, ByteSpan message) override {
    const WithGil locked;
    for (int tag = kMore; tag == kMore;) {
      const ByteSpan piece = message.first(std::min(message.size(), kLongestPiece));
      message = message.subspan(piece.size());
      tag = message.empty() ? kLast : kMore;
      comm_->attr("Send")(
          py::memoryview::from_memory(piece.empty() ? bytes_of("").data() : piece.data(),
                                      std::ssize(piece)),
          to, tag);
    }
  }

  Bytes receive(std::size_t from) override {
    const WithGil locked;
    Bytes message;
    message.reserve(1);  // A view needs an address, even if it is empty.
    for (int tag = kMore; tag == kMore; tag = status_->attr("tag").cast<int>()) {
      const py::object matched = comm_->attr("Mprobe")(from, "status"_a = *status_);
      const auto size = status_->attr("count").cast<py::ssize_t>();
      message.resize(message.size() + size);
      matched.attr("Recv")(
          py::memoryview::from_memory(message.data() + message.size() - size, size));
    }
    return message;
  }

 private:
  // Before version 4, MPI counts in 32 bits.
  static constexpr std::size_t kLongestPiece = 256 * kMiB;
  static constexpr int kLast = 0;
  static constexpr int kMore = 1;

  std::shared_ptr<py::object> comm_;
  std::shared_ptr<py::object> status_;
  std::size_t rank_;
  std::vector<u64> nodes_;
};

py::bytes run_exchange(Team& team, std::string_view activity, const py::function& contribute,
                       const py::function& decide) {
  return to_bytes(team.run({
      .activity = activity,
      .contribute = [&] { return contents_of(contribute()); },
      .decide =
          [&](const Messages& messages) {
            py::list contributions;
            for (const Bytes& message : messages) contributions.append(to_bytes(message));
            return contents_of(decide(contributions));
          },
  }));
}

/// The ranks to which a writer in the background needs a socket.
std::set<std::size_t> partners_of(const Team& team, bool takes_turns) {
  const std::vector<std::size_t> in_tree = team.partners();
  std::set<std::size_t> partners(in_tree.begin(), in_tree.end());
  if (!takes_turns) return partners;
  const auto [previous, next] = neighbours_of(team.rank(), team.nodes());
  if (previous) partners.insert(*previous);
  if (next) partners.insert(*next);
  return partners;
}

}  // namespace

void register_team(py::module_& module) {
  py::class_<Team, std::shared_ptr<Team>>(module, "Team")
      .def(py::init([](const py::object& channel) {
             return std::make_shared<Team>(
                 channel.is_none() ? nullptr : std::make_shared<ChannelComm>(channel));
           }),
           "channel"_a)
      .def_property_readonly("rank", &Team::rank)
      .def_property_readonly("size", &Team::size)
      .def_property_readonly("is_broken", &Team::is_broken)
      .def(
          "withdraw",
          [](Team& self, std::string_view activity) { return to_bytes(self.withdraw(activity)); },
          "activity"_a)
      .def_property_readonly("ranks_on_node", &Team::ranks_on_node)
      .def("partners", &partners_of, "takes_turns"_a)
      .def("run", &run_exchange, "activity"_a, "contribute"_a, "decide"_a);
}

}  // namespace bp5::python
