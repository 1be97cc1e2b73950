#include "bp5/write/input/options.hpp"

#include "bindings.hpp"
#include "bp5/format/variable.hpp"
#include "bp5/stream/stream_writer.hpp"
#include "bp5/write/transport/transport.hpp"

namespace bp5::python {
namespace {

/// Calls a `bp5._write.mpiio.MpiIoTransport`.
class PythonTransport final : public Transport {
 public:
  explicit PythonTransport(const py::object& transport) : transport_(keep_alive(transport)) {}

  void begin(u64 subfile) override {
    Profile::count_open();
    call("begin", subfile);
  }

  void write(u64 /*subfile*/, u64 position, ByteSpan bytes, ByteSpan tail) override {
    Profile::count_write(bytes.size() + tail.size());
    const WithGil locked;
    call("write", position, to_bytes(bytes));
    if (!tail.empty()) call("write", position + bytes.size(), to_bytes(tail));
  }

  void settle(bool sync) override { call("settle", sync); }

 private:
  template <class... Arguments>
  void call(const char* method, const Arguments&... arguments) {
    const Timed timed(Activity::writing);
    const WithGil locked;
    call_python(transport_->attr(method), arguments...);
  }

  std::shared_ptr<py::object> transport_;
};

}  // namespace

void register_options(py::module_& module) {
  py::native_enum<Kind>(module, "Kind", "enum.Enum")
      .value("SCALAR", Kind::scalar)
      .value("LOCAL_VALUE", Kind::local_value)
      .value("GLOBAL", Kind::global)
      .value("JOINED", Kind::joined)
      .value("LOCAL", Kind::local)
      .finalize();
  py::native_enum<WriteMode>(module, "WriteMode", "enum.Enum")
      .value("REPLACE", WriteMode::replace)
      .value("CREATE", WriteMode::create)
      .value("APPEND", WriteMode::append)
      .finalize();
  py::native_enum<Aggregation>(module, "Aggregation", "enum.Enum")
      .value("EveryoneWrites", Aggregation::everyone_writes)
      .value("EveryoneWritesSerial", Aggregation::everyone_writes_serial)
      .value("TwoLevelShm", Aggregation::two_level_shm)
      .value("DataSizeBased", Aggregation::data_size_based)
      .finalize();
  py::native_enum<Merging>(module, "Merging", "enum.Enum")
      .value("none", Merging::none)
      .value("rank", Merging::rank)
      .value("node", Merging::node)
      .finalize();
  py::native_enum<StorageKind>(module, "StorageKind", "enum.Enum")
      .value("local", StorageKind::local)
      .value("network", StorageKind::network)
      .value("nfs", StorageKind::nfs)
      .value("remote", StorageKind::remote)
      .finalize();
  py::native_enum<sst::Distribution>(module, "Distribution", "enum.Enum")
      .value("all", sst::Distribution::all)
      .value("round_robin", sst::Distribution::round_robin)
      .value("on_demand", sst::Distribution::on_demand)
      .finalize();
  py::class_<StreamOptions>(module, "StreamOptions")
      .def(py::init<>())
      .def_readwrite("readers", &StreamOptions::readers)
      .def_readwrite("queue_limit", &StreamOptions::queue_limit)
      .def_readwrite("discards", &StreamOptions::discards)
      .def_readwrite("distribution", &StreamOptions::distribution)
      .def_readwrite("reader_timeout", &StreamOptions::reader_timeout)
      .def_readwrite("address", &StreamOptions::address)
      .def_readwrite("contact_permissions", &StreamOptions::contact_permissions);
  py::class_<StorageChoice>(module, "StorageChoice")
      .def(py::init<>())
      .def_readwrite("kind", &StorageChoice::kind)
      .def_readwrite("gap", &StorageChoice::gap)
      .def_readwrite("request_size", &StorageChoice::request_size)
      .def_readwrite("alignment", &StorageChoice::alignment)
      .def_readwrite("in_flight", &StorageChoice::in_flight);
  py::class_<WriteOptions>(module, "WriteOptions")
      .def(py::init<>())
      .def_readwrite("mode", &WriteOptions::mode)
      .def_readwrite("subfiles", &WriteOptions::subfiles)
      .def_readwrite("keep_steps", &WriteOptions::keep_steps)
      .def_readwrite("threads", &WriteOptions::threads)
      .def_readwrite("durable", &WriteOptions::durable)
      .def_readwrite("checksums", &WriteOptions::checksums)
      .def_readwrite("stats", &WriteOptions::stats)
      .def_readwrite("aggregation", &WriteOptions::aggregation)
      .def_readwrite("aggregators", &WriteOptions::aggregators)
      .def_readwrite("shm_size", &WriteOptions::shm_size)
      .def_readwrite("alignment", &WriteOptions::alignment)
      .def_readwrite("stripe_count", &WriteOptions::stripe_count)
      .def_readwrite("stripe_size", &WriteOptions::stripe_size)
      .def_readwrite("load_attrs", &WriteOptions::load_attrs)
      .def_readwrite("flatten_steps", &WriteOptions::flatten_steps)
      .def_readwrite("storage", &WriteOptions::storage)
      .def_readwrite("merging", &WriteOptions::merging)
      .def_readwrite("merge_limit", &WriteOptions::merge_limit)
      .def("use_profile", [](WriteOptions& self) { self.profile = std::make_shared<Profile>(); })
      .def(
          "use_stream",
          [](WriteOptions& self, const StreamOptions& options) {
            self.open_stream = [options](const std::string& path, Team& team) {
              return open_stream(path, team, options);
            };
          },
          "options"_a)
      .def(
          "use_transport",
          [](WriteOptions& self, const py::object& transport) {
            self.transport = std::make_shared<PythonTransport>(transport);
          },
          "transport"_a);
}

}  // namespace bp5::python
