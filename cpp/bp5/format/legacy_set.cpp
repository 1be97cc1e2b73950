#include "bp5/format/legacy_set.hpp"

#include <map>

#include "bp5/base/limits.hpp"

namespace bp5 {
namespace {

constexpr u8 kStringArrayCode = 12;

enum class Characteristic : u8 {
  value = 0,
  min = 1,
  max = 2,
  head_position = 3,
  dimensions = 4,
  payload_position = 6,
  subfile = 7,
  time_index = 8,
  statistics_bitmap = 9,
  statistics = 10,
  operation = 11,
  minmax = 12,
};

/// A characteristic has no length of its own, so each must be understood to reach the next.
class SetDecoder {
 public:
  SetDecoder(const Region& bytes, const IndexEntry& entry, EntryRole role, const Dialect& dialect)
      : bytes_(bytes),
        cursor_(bytes),
        dtype_(dtype_of_entry(entry)),
        is_single_(role == EntryRole::variable ||
                   (dtype_ == DType::string && entry.type_code != kStringArrayCode)),
        is_adios1_(dialect.is_adios1) {}

  bool done() const { return cursor_.done(); }
  BlockSet& set() { return set_; }

  Characteristic take_next() {
    const auto id = cursor_.get<Characteristic>("characteristic");
    switch (id) {
      case Characteristic::value:
        take_value();
        break;
      case Characteristic::min:
        set_.min = take_elements(1);
        break;
      case Characteristic::max:
        set_.max = take_elements(1);
        break;
      case Characteristic::head_position:
        set_.head_position = cursor_.get<u64>("offset");
        break;
      case Characteristic::dimensions:
        take_dimensions(set_);
        break;
      case Characteristic::payload_position:
        set_.payload_position = cursor_.get<u64>("payload offset");
        break;
      case Characteristic::subfile:
        set_.subfile = cursor_.get<u32>("file index");
        break;
      case Characteristic::time_index:
        set_.time_index = cursor_.get<u32>("time index");
        break;
      case Characteristic::statistics_bitmap:
        bitmap_ = cursor_.get<u32>("statistics");
        break;
      case Characteristic::statistics:
        take_statistics();
        break;
      case Characteristic::operation:
        take_operation();
        break;
      case Characteristic::minmax:
        take_minmax();
        break;
      default:
        bytes_.refuse("the characteristic ", static_cast<int>(id));
    }
    return id;
  }

 private:
  Bytes take_elements(u64 count) {
    return cursor_.items(count, size_of(dtype_), "value").as<Bytes>();
  }

  void take_value() {
    if (std::exchange(set_.has_value, true)) cursor_.reject("a block has two values");
    u64 count = is_single_ || set_.count.empty() ? 1 : set_.count[0];
    if (dtype_ != DType::string) {
      set_.numbers = take_elements(count);
      return;
    }
    for (; count > 0; --count) set_.strings.push_back(cursor_.sized<u16>("text").as<std::string>());
  }

  void take_dimensions(BlockSet& set) {
    const std::size_t ndim = cursor_.get<u8>("dimensions");
    const Region triples = cursor_.sized<u16>("dimensions");
    if (triples.size() != 24 * ndim) triples.reject(0, "the dimensions have the wrong length");
    if (ndim > kMaxDims) triples.refuse("an array of ", ndim, " dimensions");
    for (Extents* tuple : {&set.count, &set.shape, &set.start}) tuple->resize(ndim);
    for (std::size_t axis = 0; axis < ndim; ++axis) {
      const auto [count, shape, start] = triples.get<std::array<u64, 3>>(24 * axis, "dimension");
      set.count[axis] = count;
      set.shape[axis] = shape;
      set.start[axis] = start;
    }
  }

  void take_minmax() {
    const u64 pieces = cursor_.get<u16>("sub-block count");
    set_.min = take_elements(1);
    set_.max = take_elements(1);
    if (pieces <= 1) return;
    cursor_.take(9 + 2 * set_.count.size() + 2 * pieces * size_of(dtype_), "sub-block statistics");
  }

  /// ADIOS 1 stores a field for each bit: min, max, count, sum, sum of squares, histogram, finite.
  void take_statistics() {
    if ((bitmap_ & ~0x5FU) != 0) bytes_.refuse("a histogram");
    // Complex numbers have them thrice, in more precision: of modulus, real and imaginary part.
    const u64 sum = dtype_ == DType::complex128 ? 16 : 8;
    const u64 bound = is_complex(dtype_) ? sum : size_of(dtype_);
    const std::array<u64, 7> sizes{bound, bound, 4, sum, sum, 0, 1};
    for (std::size_t bit = 0; bit < sizes.size(); ++bit) {
      if ((bitmap_ >> bit & 1U) == 0) continue;
      const Region field = cursor_.items(is_complex(dtype_) ? 3 : 1, sizes[bit], "statistics");
      if (bit < 2 && !is_complex(dtype_)) (bit == 0 ? set_.min : set_.max) = field.as<Bytes>();
    }
  }

  void take_operation() {
    if (is_adios1_) bytes_.refuse("a transform of ADIOS 1");
    OperatorRecord& record = set_.operation.emplace();
    record.name = cursor_.sized<u8>("operator name").as<std::string>();
    cursor_.take(1, "operator type");
    BlockSet before;
    take_dimensions(before);
    record.count = std::move(before.count);
    Cursor metadata(cursor_.sized<u16>("operator metadata"));
    metadata.take(8, "plain size");
    record.stored_size = metadata.get<u64>("stored size");
    record.details = metadata.take(metadata.remaining(), "operator metadata").as<Bytes>();
  }

  Region bytes_;
  Cursor cursor_;
  DType dtype_;
  bool is_single_;
  bool is_adios1_;
  u32 bitmap_ = 0;
  BlockSet set_;
};

}  // namespace

DType dtype_of_entry(const IndexEntry& entry) {
  // Never destroyed, since threads may outlive `main`.
  static const auto& types =
      *new std::map<u8, DType>{{0, DType::int8},        {1, DType::int16},
                               {2, DType::int32},       {4, DType::int64},
                               {5, DType::float32},     {6, DType::float64},
                               {7, DType::long_double}, {9, DType::string},
                               {10, DType::complex64},  {11, DType::complex128},
                               {50, DType::uint8},      {51, DType::uint16},
                               {52, DType::uint32},     {54, DType::uint64},
                               {55, DType::character},  {kStringArrayCode, DType::string}};
  const auto found = types.find(entry.type_code);
  if (found == types.end()) entry.sets.refuse("the type code ", int{entry.type_code});
  return found->second;
}

Region next_set(Cursor& sets) {
  sets.take(1, "characteristic count");
  return sets.sized<u32>("characteristics");
}

BlockSet decode_set(const Region& set, const IndexEntry& entry, EntryRole role,
                    const Dialect& dialect) {
  SetDecoder decoder(set, entry, role, dialect);
  while (!decoder.done()) decoder.take_next();
  return std::move(decoder.set());
}

std::optional<u32> time_index_of(const Region& set, const IndexEntry& entry, EntryRole role,
                                 const Dialect& dialect) {
  // ADIOS2 puts it first, where it is found even if the type is unknown.
  if (set.size() >= 5 && set.get<Characteristic>(0, "set") == Characteristic::time_index) {
    return set.get<u32>(1, "time index");
  }
  try {
    for (SetDecoder decoder(set, entry, role, dialect); !decoder.done();) {
      if (decoder.take_next() == Characteristic::time_index) return decoder.set().time_index;
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): `decode_set` reports it.
  }
  return std::nullopt;
}

Attribute decode_legacy_attribute(const IndexEntry& entry, const Dialect& dialect) {
  Cursor sets(entry.sets);
  BlockSet set = decode_set(next_set(sets), entry, EntryRole::attribute, dialect);
  if (!set.has_value) entry.sets.reject(0, "it has no value");
  const DType dtype = dtype_of_entry(entry);
  // An array of one number cannot be told from a single one.
  const bool is_array = dtype == DType::string ? entry.type_code == kStringArrayCode
                                               : set.numbers.size() != size_of(dtype);
  return {entry.name, dtype, is_array, std::move(set.numbers), std::move(set.strings)};
}

}  // namespace bp5
