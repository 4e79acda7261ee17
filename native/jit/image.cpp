#include "jit/image.h"
#include "jit/elf.h"
#include "jit/prepare.h"
#include "platform/guard.h"
#include "worker/jobs.h"

namespace llforge {

LoadedImage::~LoadedImage() {
  deregister_code(*this);
  for (char *frames : reverse(registered_frames))
    platform::deregister_frames(frames);
}

Image::~Image() {
  // Other threads may still be in JIT code while Python ends.
  if (loaded && !Py_IsInitialized())
    (void)loaded.release();
}

namespace {

LinkPlan &plan_of(Image &image) {
  if (!image.plan)
    fail(ErrorKind::Other, "the image is loaded already");
  return *image.plan;
}

LoadedImage &loaded(Image &image) {
  if (!image.loaded)
    fail(ErrorKind::StaleHandle, "the image is not in memory");
  return *image.loaded;
}

void set_objects(Image &image, nb::handle objects) {
  for (nb::handle object : to_tuple(objects))
    plan_of(image).objects.emplace_back(to_bytes(object));
}

nb::object find_definition(Image &image, nb::str name) {
  auto found = loaded(image).definitions.find(to_text(name));
  if (found == loaded(image).definitions.end())
    return none();
  return nb::cast(found->second, nb::rv_policy::copy);
}

/// The name and the loaded bytes of each section that has one of `names`, in the objects' order.
nb::list read_sections(Image &image, nb::handle names) {
  auto wanted = map_items(names, to_text);
  nb::list sections;
  auto add = [&](StringRef name, uintptr_t address, size_t size) {
    if (address && is_contained(wanted, name))
      sections.append(
          nb::make_tuple(from_text(name), from_bytes({reinterpret_cast<char *>(address), size})));
  };
  for (DebuggerEntry &entry : loaded(image).elf_objects) {
    ElfObject object(entry.object);
    for (const ElfObject::Section &section : object.sections)
      add(object.name_of(section), section.sh_addr, section.sh_size);
  }
  for (const NamedRange &section : loaded(image).macho_sections)
    add(section.name, section.address, section.size);
  return sections;
}

/// The name, address and size of each function, local ones too.
nb::list list_functions(Image &image) {
  nb::list functions;
  auto add = [&](StringRef name, uint64_t address, uint64_t size) {
    functions.append(nb::make_tuple(from_text(name), address, size));
  };
  for (DebuggerEntry &entry : loaded(image).elf_objects) {
    ElfObject object(entry.object);
    for (const ElfObject::Symbol &symbol : object.symbols)
      if (uint64_t start = object.section(object.section_of(symbol)).sh_addr;
          start && symbol.getType() == ELF::STT_FUNC)
        add(object.name_of(symbol), start + symbol.st_value, symbol.st_size);
  }
  for (const NamedRange &function : loaded(image).macho_functions)
    add(function.name, function.address, function.size);
  return functions;
}

/// The code may have set handlers of faults, which must not be called once it is gone.
void forget_fault_handlers(Image &image) {
  platform::handle_faults_first(platform::fault_signals);
  for (const Allocation &memory : make_pointee_range(loaded(image).memory))
    for (int number : platform::fault_signals) {
      auto start = reinterpret_cast<uintptr_t>(memory.start);
      platform::forget_earlier_handlers(number, {start, start + memory.size});
    }
}

/// The definition, whether the library itself holds it, and whether it is the program's variable.
nb::object find_library_symbol(uintptr_t library, nb::handle name) {
  auto symbol = platform::find_symbol(reinterpret_cast<void *>(library), to_name(name));
  if (!symbol)
    return none();
  Definition definition{symbol->address};
  if (symbol->tls_module)
    definition.tls = TLSModule::of_library(symbol->tls_module);
  return nb::make_tuple(std::move(definition), symbol->is_direct, symbol->is_program_data);
}

/// A damaged object may crash a worker. Gives whether it loads; the real load reports why not.
struct TryLoad {
  std::vector<Bytes> objects;
  LLFORGE_RECORD(TryLoad, objects)

  bool run() const {
    Image image;
    image.plan->objects.assign(objects.begin(), objects.end());
    image.plan->is_trial = true;
    try {
      load_together({&image});
    } catch (const Failure &) {
      return false;
    }
    image.loaded.reset();
    return true;
  }
};
LLFORGE_JOB(TryLoad)

} // namespace

void bind_images(nb::module_ &m) {
  nb::class_<Definition>(m, "Definition")
      .def("__init__", [](Definition *self, uint64_t address) { new (self) Definition{address}; })
      .def_ro("address", &Definition::address)
      .def_ro("size", &Definition::size)
      .def_ro("is_function", &Definition::is_function)
      .def_prop_ro("is_thread_local",
                   [](Definition &self) { return self.tls || self.is_tls_descriptor; });

  nb::class_<Image>(m, "Image")
      .def("__init__",
           [](Image *self, nb::tuple objects) { set_objects(*new (self) Image, objects); })
      .def("bind", [](Image &self, nb::str name,
                      Definition &source) { plan_of(self).imports[to_text(name)] = source; })
      .def("bind_to_sibling",
           [](Image &self, nb::str name, Image &sibling) {
             plan_of(self).siblings[to_text(name)] = &sibling;
           })
      .def("discard_comdat",
           [](Image &self, nb::str name) { plan_of(self).discarded_comdats.insert(to_text(name)); })
      .def("size_common",
           [](Image &self, nb::str name, uint64_t size, uint64_t alignment) {
             plan_of(self).commons[to_text(name)] = {size, alignment};
           })
      .def("join_section",
           [](Image &self, nb::str name, nb::str start, nb::str stop) {
             plan_of(self).joined_sections[to_text(name)] = {to_text(start), to_text(stop)};
           })
      .def_ro("is_at_fault", &Image::is_at_fault)
      .def_prop_ro("dso_handle",
                   [](Image &self) { return reinterpret_cast<uintptr_t>(loaded(self).dso_handle); })
      .def_prop_ro("ifunc_slots",
                   [](Image &self) { return tuple_of(loaded(self).ifunc_slots, std::identity()); })
      .def("find", find_definition)
      .def("read_sections", read_sections)
      .def("list_functions", list_functions)
      .def("forget_fault_handlers", forget_fault_handlers)
      .def("unload", [](Image &self) { self.loaded.reset(); });

  m.def("load_together", [](nb::handle images) {
    load_together(map_items(images, [](nb::handle each) {
      auto &image = nb::cast<Image &>(each);
      plan_of(image);
      return &image;
    }));
  });
  def_job<TryLoad>(m);
  m.def("find_library_symbol", find_library_symbol);
  m.def("is_python_symbol", [](nb::str name) { return is_python_symbol(to_text(name)); });
  m.def("is_python_api", [](uintptr_t address) {
    return is_python_symbol(platform::library_symbol_at(address).value_or(""));
  });
  m.def("library_uses_python", [](uintptr_t library) {
    return platform::has_symbol(reinterpret_cast<void *>(library), is_python_symbol);
  });
}

} // namespace llforge
