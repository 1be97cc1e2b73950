#include "bp5/comm/team.hpp"

#include "bindings.hpp"
#include "bp5/write/placement.hpp"

namespace bp5::python {
namespace {

Bytes copy_of(const py::buffer& buffer) {
  const py::buffer_info info = buffer.request();
  const auto* first = static_cast<const std::byte*>(info.ptr);
  return {first, first + info.size * info.itemsize};
}

/// Messages through a `bp5._comm.Channel`. May be called with or without the GIL.
class ChannelComm final : public Comm {
 public:
  explicit ChannelComm(const py::object& channel)
      : channel_(keep_alive(channel)),
        rank_(channel.attr("rank").cast<std::size_t>()),
        nodes_(channel.attr("nodes").cast<std::vector<u64>>()) {}

  std::size_t rank() const override { return rank_; }
  const std::vector<u64>& nodes() const override { return nodes_; }

  void send(std::size_t to, ByteSpan message) override {
    const py::gil_scoped_acquire locked;
    channel_->attr("send")(to, py::memoryview::from_memory(message.data(), std::ssize(message)));
  }

  Bytes receive(std::size_t from) override {
    const py::gil_scoped_acquire locked;
    return copy_of(channel_->attr("receive")(from));
  }

 private:
  std::shared_ptr<py::object> channel_;
  std::size_t rank_;
  std::vector<u64> nodes_;
};

py::bytes run_exchange(Team& team, std::string_view activity, const py::function& contribute,
                       const py::function& decide) {
  return to_bytes(team.run({
      .activity = activity,
      .contribute = [&] { return copy_of(contribute()); },
      .decide =
          [&](const Messages& messages) {
            py::list contributions;
            for (const Bytes& message : messages) contributions.append(to_bytes(message));
            return copy_of(decide(contributions));
          },
  }));
}

std::set<std::size_t> partners_of(const Team& team, bool takes_turns) {
  const std::vector<std::size_t> in_tree = team.partners();
  std::set<std::size_t> partners(in_tree.begin(), in_tree.end());
  if (!takes_turns) return partners;
  const std::vector<std::size_t> order = ranks_in_node_order(team.nodes());
  const auto own = std::ranges::find(order, team.rank());
  if (own != order.begin()) partners.insert(own[-1]);
  if (own + 1 != order.end()) partners.insert(own[1]);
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
      .def("partners", &partners_of, "takes_turns"_a)
      .def("run", &run_exchange, "activity"_a, "contribute"_a, "decide"_a);
}

}  // namespace bp5::python
