"""xarray's CF coders for single variables, which are not part of its public interface."""

from functools import partial

from bp5._base.extras import private_name

_of_xarray = partial(private_name, "xarray.conventions", purpose="the xarray engine")

decode_cf_variable = _of_xarray("decode_cf_variable")
decode_cf_variables = _of_xarray("decode_cf_variables")
encode_cf_variable = _of_xarray("encode_cf_variable")
encode_dataset_coordinates = _of_xarray("encode_dataset_coordinates")
