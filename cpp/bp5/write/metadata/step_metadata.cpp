#include "bp5/write/metadata/step_metadata.hpp"

namespace bp5 {

Bytes encode_step_metadata(const StepMetadata& metadata) {
  Bytes out;
  put<u64>(out, metadata.definitions.size());
  for (const Definition& definition : metadata.definitions) encode_definition(definition, out);
  put<u64>(out, metadata.formats.size());
  for (const Format& format : metadata.formats) {
    put<FormatId>(out, format.id);
    put_sized(out, format.description);
  }
  put_sized(out, encode_marked_attributes(metadata.attributes));
  for (const WriterRecord& record : metadata.records) {
    for (const u64 number : {record.rank_count, record.subfile, record.end}) put<u64>(out, number);
    put<bool>(out, record.has_local_values);
    put_sized(out, record.bytes);
  }
  return out;
}

StepMetadata decode_step_metadata(ByteSpan bytes) {
  constexpr std::string_view kField = "step metadata";
  Cursor cursor(message_region(bytes));
  StepMetadata metadata;
  metadata.definitions.resize(cursor.get<u64>(kField));
  for (Definition& definition : metadata.definitions) definition = decode_definition(cursor);
  metadata.formats.resize(cursor.get<u64>(kField));
  for (Format& format : metadata.formats)
    format = {cursor.get<FormatId>(kField), cursor.sized(kField).as<Bytes>()};
  if (const Region attributes = cursor.sized(kField); attributes.size() > 0) {
    metadata.attributes = decode_marked_attributes(attribute_description(), attributes);
  }
  while (!cursor.done()) {
    metadata.records.push_back({cursor.get<u64>(kField), cursor.get<u64>(kField),
                                cursor.get<u64>(kField), cursor.get<bool>(kField),
                                cursor.sized(kField).as<Bytes>()});
  }
  return metadata;
}

}  // namespace bp5
