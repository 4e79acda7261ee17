// Jobs that read profiles in any of LLVM's formats, and write them in the indexed one.
#include "worker/jobs.h"

#include <llvm/ProfileData/InstrProfReader.h>
#include <llvm/ProfileData/InstrProfWriter.h>
#include <llvm/ProfileData/SampleProfReader.h>

namespace llforge {
namespace {

void merge_kind(InstrProfWriter &writer, InstrProfKind kind) {
  // These decide which edges have counters, and the hash of a function does not show them.
  auto placement =
      InstrProfKind::FunctionEntryInstrumentation | InstrProfKind::LoopEntriesInstrumentation;
  if (InstrProfKind before = writer.getProfileKind();
      before != InstrProfKind::Unknown && (before & placement) != (kind & placement))
    fail(ErrorKind::Other, "the counters were placed with different options of LLVM's");
  check(writer.mergeProfileKind(kind), ErrorKind::Other);
}

void add_record(InstrProfWriter &writer, NamedInstrProfRecord record) {
  std::string name = record.Name.str(), problem;
  if (record.Counts.empty())
    fail(ErrorKind::Other, "'", name, "' has no counters");
  writer.addRecord(std::move(record), [&](Error error) {
    handleAllErrors(std::move(error), [&](const InstrProfError &found) {
      if (found.get() != instrprof_error::counter_overflow) // The count stays at its greatest.
        problem = found.message();
    });
  });
  if (!problem.empty())
    fail(ErrorKind::Other, "two records of '", name, "' disagree: ", problem);
}

Bytes content_of(InstrProfWriter &writer) {
  std::string content;
  raw_string_ostream out(content);
  check(writer.write(out), ErrorKind::Other);
  return content;
}

bool is_sample_profile(const MemoryBuffer &buffer) {
  using namespace sampleprof;
  return SampleProfileReaderRawBinary::hasFormat(buffer) ||
         SampleProfileReaderExtBinary::hasFormat(buffer) ||
         SampleProfileReaderText::hasFormat(buffer);
}

/// The reader of the indexed format follows the offsets in the header unchecked.
void require_whole(const MemoryBuffer &buffer) {
  if (!IndexedInstrProfReader::hasFormat(buffer))
    return;
  using IndexedInstrProf::Header;
  size_t size = buffer.getBufferSize();
  if (size >= sizeof(Header)) {
    Header header =
        check(Header::readFromBuffer(buffer.getBuffer().bytes_begin()), ErrorKind::Other);
    if (std::max({header.HashOffset, header.MemProfOffset, header.BinaryIdOffset,
                  header.TemporalProfTracesOffset, header.VTableNamesOffset}) <= size - 8)
      return;
  }
  fail(ErrorKind::Other, "it is cut off or damaged");
}

void require_usable(const InstrProfReader &reader) {
  const char *advice = "; make one with -fprofile-generate or profile_generate=True";
  if (!reader.isIRLevelProfile())
    fail(ErrorKind::Other,
         reader.hasMemoryProfile()
             ? "it is a profile of the heap"
             : "it is a front-end profile, as from -fprofile-instr-generate, which only clang "
               "can match to the source",
         advice);
  if (reader.hasSingleByteCoverage() || reader.functionEntryOnly())
    fail(ErrorKind::Other, "it tells only what has run, and not how often", advice);
}

/// Adds profiles up. What it writes is sound, whatever it has read.
struct MergeProfiles {
  std::vector<Bytes> contents;
  LLFORGE_RECORD(MergeProfiles, contents)

  Bytes run() const {
    InstrProfWriter writer;
    for (const Bytes &content : contents) {
      auto buffer = MemoryBuffer::getMemBufferCopy(content);
      if (content.empty())
        fail(ErrorKind::Other, "it is empty");
      if (is_sample_profile(*buffer))
        fail(ErrorKind::Other,
             "it is a sample profile, and only those from instrumentation can "
             "be used; make one with -fprofile-generate or profile_generate=True");
      require_whole(*buffer);
      auto reader = check(InstrProfReader::create(std::move(buffer)), ErrorKind::Other);
      for (NamedInstrProfRecord &record : *reader)
        add_record(writer, std::move(record));
      check(reader->getError(), ErrorKind::Other);
      require_usable(*reader);
      merge_kind(writer, reader->getProfileKind() &
                             ~(InstrProfKind::MemProf | InstrProfKind::TemporalProfile));
      for (StringRef name : reader->getSymtab().getVTableNames().keys())
        writer.addVTableName(name);
    }
    return content_of(writer);
  }
};
LLFORGE_JOB(MergeProfiles)

/// For each site, the values that it has seen and how often.
using ValueSites = std::vector<std::vector<std::pair<uint64_t, uint64_t>>>;

struct FunctionCounts {
  std::string name;
  uint64_t hash;    // Of its control flow.
  uint64_t version; // That of the raw format, whose upper half tells how it was instrumented.
  std::vector<uint64_t> counters;
  ValueSites call_targets; // Each is the hash of a name, or 0 if it is unknown.
  ValueSites sizes;
  LLFORGE_RECORD(FunctionCounts, name, hash, version, counters, call_targets, sizes)
};

InstrProfKind kind_of(uint64_t version) {
  InstrProfKind kind = InstrProfKind::IRInstrumentation;
  if (version & VARIANT_MASK_CSIR_PROF)
    kind |= InstrProfKind::ContextSensitive;
  if (version & VARIANT_MASK_INSTR_ENTRY)
    kind |= InstrProfKind::FunctionEntryInstrumentation;
  if (version & VARIANT_MASK_INSTR_LOOP_ENTRIES)
    kind |= InstrProfKind::LoopEntriesInstrumentation;
  return kind;
}

void add_sites(InstrProfRecord &record, InstrProfValueKind kind, const ValueSites &sites) {
  record.reserveSites(kind, sites.size());
  for (auto [index, site] : enumerate(sites)) {
    SmallVector<InstrProfValueData> values;
    for (auto [value, count] : site)
      values.push_back({value, count});
    record.addValueData(kind, index, values, /*SymTab=*/nullptr);
  }
}

struct WriteProfile {
  std::vector<FunctionCounts> functions;
  LLFORGE_RECORD(WriteProfile, functions)

  Bytes run() const {
    InstrProfWriter writer;
    if (functions.empty())
      merge_kind(writer, InstrProfKind::IRInstrumentation);
    for (const FunctionCounts &function : functions) {
      merge_kind(writer, kind_of(function.version));
      NamedInstrProfRecord record(function.name, function.hash, function.counters);
      add_sites(record, IPVK_IndirectCallTarget, function.call_targets);
      add_sites(record, IPVK_MemOPSize, function.sizes);
      add_record(writer, std::move(record));
    }
    return content_of(writer);
  }
};
LLFORGE_JOB(WriteProfile)

/// The name of each record in a profile that one of the jobs has written.
nb::object profiled_functions(nb::handle content) {
  auto buffer = MemoryBuffer::getMemBufferCopy(to_bytes(content));
  auto reader = check(IndexedInstrProfReader::create(std::move(buffer)), ErrorKind::Other);
  std::vector<std::string> names;
  for (const NamedInstrProfRecord &record : *reader)
    names.push_back(record.Name.str());
  return to_python(names);
}

} // namespace

void bind_profile_formats(nb::module_ &m) {
  def_job<MergeProfiles>(m);
  def_job<WriteProfile>(m);
  def(m, "profiled_functions", profiled_functions);
}

} // namespace llforge
