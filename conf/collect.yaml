# `neurank collect` needs `out`, and either a city or coordinates.

# A city of over 15,000 people, looked up offline in GeoNames' table. Of several with one name the
# largest is taken, and the log says which.
city: null
# The city's state, such as NM.
state: null
# The city's country, as a code such as US.
country: null
# The centre's latitude, in place of the look-up. `city` then only names the places' city and
# Wikivoyage's article.
latitude: null
# The centre's longitude.
longitude: null
# The distance from the centre in kilometres, up to 320.
radius: 10

# Any of overpass, wikivoyage and google.
sources: [overpass, wikivoyage]
# Wikivoyage's edition (en, fr or de), and the language preferred for names.
language: en

overpass:
  _target_: neurank.suggest.places.overpass.Overpass
wikivoyage:
  _target_: neurank.suggest.places.wikivoyage.Wikivoyage
google:
  _target_: neurank.suggest.places.google.Google

web:
  _target_: neurank.suggest.web.limits.Limits
  # Seconds per request. A service is slower than a website, so these differ from `Limits`' defaults.
  timeout: 180
  # The size of a reply.
  max_bytes: 200_000_000
  # Further tries after a failure.
  retries: 3
  # Seconds before the first retry.
  backoff: 5

# The folder to write.
out: ???
# Replies are kept here for 30 days, and a damaged one is fetched again. With null, none are kept.
cache: ${out}/.cache
