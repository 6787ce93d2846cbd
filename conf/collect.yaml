# `neurank collect`

# A city, narrowed by a state or a country code if need be; or else coordinates.
city: null
state: null
country: null
latitude: null
longitude: null
# Kilometres, up to 320.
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

# A service's replies are larger and slower than a site's.
web:
  _target_: neurank.suggest.web.limits.Limits
  timeout: 180
  max_bytes: 200_000_000
  retries: 3
  backoff: 5

out: ???
cache: ${out}/.cache
