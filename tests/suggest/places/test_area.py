import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from neurank.suggest.places.area import Area, kilometres


def test_paris_is_344_kilometres_from_london():
    assert kilometres((48.8566, 2.3522), (51.5074, -0.1278)) == pytest.approx(344, abs=1)


@given(
    st.floats(-80, 80),
    st.sampled_from([-179.9, -3, 100, 179.5]),
    st.floats(-2.8, 2.8),
    st.floats(-3, 3),
)
def test_the_tiles_cover_the_area_even_across_the_date_line(latitude, longitude, north, east):
    area = Area((latitude, longitude), 320)
    point = latitude + north, (longitude + east + 180) % 360 - 180
    assume(area.holds(point, -0.01))
    assert any(
        box.south <= point[0] <= box.north
        and (point[1] - box.west) % 360 <= (box.east - box.west) % 360
        for box in area.tiles(65)
    )


@pytest.mark.parametrize(("state", "latitude"), [(None, 45.5), ("Maine", 43.7)])
def test_a_name_means_its_largest_city_unless_a_state_is_given(state, latitude):
    assert Area.around("portland", 5, state).centre[0] == pytest.approx(latitude, abs=0.1)
