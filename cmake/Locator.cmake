# The search on its own, for the Python package.
cudashim_add_shared(cudashim_locator ${cudashim_locator_file} "" shim_locator "${cudashim_locator_exports}"
  src/locator/locator.cpp "${CUDASHIM_GENERATED}/catalogue.cpp" $<TARGET_OBJECTS:cudashim_core>)
