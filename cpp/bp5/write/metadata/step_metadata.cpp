#include "bp5/write/metadata/step_metadata.hpp"

namespace bp5 {

Bytes encode_parcel(const Parcel& parcel) {
  Bytes out;
  put<u64>(out, parcel.definitions.size());
  for (const Definition& definition : parcel.definitions) encode_definition(definition, out);
  put<u64>(out, parcel.formats.size());
  for (const Format& format : parcel.formats) {
    put<FormatId>(out, format.id);
    put_sized(out, format.description);
  }
  put_sized(out, encode_marked_attributes(parcel.attributes));
  for (const Part& part : parcel.parts) {
    for (const u64 number : {part.rank_count, part.subfile, part.end}) put<u64>(out, number);
    put<bool>(out, part.has_local_values);
    put_sized(out, part.record);
  }
  return out;
}

Parcel decode_parcel(ByteSpan bytes) {
  constexpr std::string_view kField = "parcel";
  Cursor cursor(message_region(bytes));
  Parcel parcel;
  parcel.definitions.resize(cursor.get<u64>(kField));
  for (Definition& definition : parcel.definitions) definition = decode_definition(cursor);
  parcel.formats.resize(cursor.get<u64>(kField));
  for (Format& format : parcel.formats)
    format = {cursor.get<FormatId>(kField), cursor.sized(kField).as<Bytes>()};
  if (const Region attributes = cursor.sized(kField); attributes.size() > 0) {
    parcel.attributes = decode_marked_attributes(attribute_description(), attributes);
  }
  while (!cursor.done()) {
    parcel.parts.push_back({cursor.get<u64>(kField), cursor.get<u64>(kField),
                            cursor.get<u64>(kField), cursor.get<bool>(kField),
                            cursor.sized(kField).as<Bytes>()});
  }
  return parcel;
}

}  // namespace bp5
