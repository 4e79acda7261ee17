// A job is a record with a member `run() const`, which touches neither Python nor live IR and so
// can run in a worker. It returns anything that could be a field, or throws a Failure.
//
// A request holds the job's name, a limit on its memory, and the record. A reply holds an optional
// Failure, and if there is none, the result.
#pragma once

#include "binding/records.h"
#include "options.h"
#include "worker/wire.h"

/// Lets workers run a job. They do not run the `bind_` functions, since those need Python.
#define LLFORGE_JOB(Name) [[maybe_unused]] static const bool has_job_##Name = add_job<Name>();

namespace llforge {

/// Turns a job's record into its reply.
using JobHandler = std::string (*)(StringRef record);

StringMap<JobHandler> &job_handlers();

/// Set by LLFORGE_JOB, so that a job which lacks that cannot be bound.
template <class Job> inline bool is_known_to_workers = false;

template <Record Job> bool add_job() {
  job_handlers()[Job::record_name] = [](StringRef record) {
    return wire::encode(std::optional<Failure>(), wire::take<Job>(record).run());
  };
  return is_known_to_workers<Job> = true;
}

/// Binds a job as a class that has the methods of llforge.worker.Job.
template <Record Job> void def_job(nb::module_ &m) {
  using Result = decltype(Job().run());
  if (!is_known_to_workers<Job>)
    throw std::logic_error(message(Job::record_name, " lacks its LLFORGE_JOB"));
  def_records_in<Result>(m);
  def_record<Job>(m)
      .def("run_here",
           [](const Job &job) {
             std::optional<nb::gil_scoped_release> unlocked;
             if (!has_user_options()) // The GIL guards the state that some of them keep.
               unlocked.emplace();
             Result result = job.run();
             unlocked.reset();
             return to_python(result);
           })
      .def(
          "request",
          [](const Job &job, nb::handle memory_limit) {
            return from_bytes(wire::encode(std::string(Job::record_name),
                                           from_python<std::optional<size_t>>(memory_limit), job));
          },
          nb::arg().none())
      .def_static("result_in",
                  [](nb::handle reply_object) {
                    StringRef reply = to_bytes(reply_object);
                    if (auto failure = wire::take<std::optional<Failure>>(reply))
                      throw *failure;
                    return to_python(wire::take<Result>(reply));
                  })
      .def_static("_result_annotation", [] { return from_text(annotation_of<Result>()); });
}

} // namespace llforge
