"""The neighbors behind APC, support and conditional importance."""

import numpy as np
import pandas as pd
from examples import normal_table

from explainers import Explainer
from explainers.core.job import jobs_for
from explainers.stats.sampler import Request


def neighbors_of(data, name, **options):
    model = Explainer(lambda d: np.zeros(len(d)), data, **options)._models[0]
    job = jobs_for("test", {}, [model], [model.engine(Request(None))], [None])[0]
    return job.forests.grow(job.axes([name])[0])


def test_a_new_rows_number_is_plausible_in_the_central_95_percent_given_its_other_inputs():
    data, new = normal_table(2000, "uvw"), normal_table(4000, "uvw", 1)
    neighbors = neighbors_of(data.assign(u=data.v + 0.3 * data.u), "u")
    found = neighbors.plausible(new.assign(u=new.v + 0.6 * new.u))
    assert found[new.u.abs() < 0.6].mean() > 0.97
    assert found[new.u.abs() > 1.5].mean() < 0.03
    assert not neighbors.plausible(new.assign(u=np.nan)).any()
    assert neighbors.plausible(new[:0]).shape == (0,)


def test_a_level_or_a_missing_value_is_plausible_where_the_data_has_it():
    data = normal_table(1000, "v").assign(u=lambda d: np.where(d.v > 0, "high", "low"))
    data["u"] = data.u.mask((data.v > 0) & (data.index % 2 == 0))
    new = pd.DataFrame({"v": np.repeat([-1, 1], 4), "u": ["low", "high", None, "new"] * 2})
    found = neighbors_of(data, "u").plausible(new.astype(data.dtypes))
    np.testing.assert_array_equal(found, [1, 0, 0, 0, 0, 1, 1, 0])
