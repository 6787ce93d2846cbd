"""The places and phrases that the simulated collection is made from."""

CITIES = (
    ("Chicago", "IL", 41.88, -87.63),
    ("Santa Fe", "NM", 35.69, -105.94),
    ("Houston", "TX", 29.76, -95.37),
    ("Burlington", "VT", 44.48, -73.21),
    ("Philadelphia", "PA", 39.95, -75.17),
    ("Asheville", "NC", 35.60, -82.55),
    ("San Diego", "CA", 32.72, -117.16),
    ("Bozeman", "MT", 45.68, -111.04),
    ("Phoenix", "AZ", 33.45, -112.07),
    ("Duluth", "MN", 46.79, -92.10),
    ("Los Angeles", "CA", 34.05, -118.24),
    ("Ithaca", "NY", 42.44, -76.50),
)
"""Name, state, latitude and longitude. Metropolises and small cities alternate."""

KINDS = (
    ("Trattoria", "Italian", "Restaurants", "Italian Restaurant", "fresh pasta"),
    ("Taqueria", "Mexican", "Restaurants", "Taco Place", "fish tacos"),
    ("Noodle House", "Noodles", "Restaurants", "Noodle House", "ramen"),
    ("Smokehouse", "Barbeque", "Restaurants", "BBQ Joint", "brisket"),
    ("Bakery", "Bakeries", "Food", "Bakery", "sourdough"),
    ("Coffee House", "Coffee & Tea", "Food", "Coffee Shop", "espresso"),
    ("Brewery", "Breweries", "Nightlife", "Brewery", "pale ale"),
    ("Jazz Club", "Jazz & Blues", "Nightlife", "Jazz Club", "late set"),
    ("Gallery", "Art Galleries", "Arts", "Art Gallery", "sculpture"),
    ("Museum", "Museums", "Arts", "History Museum", "map collection"),
    ("Botanical Garden", "Parks", "Active Life", "Garden", "orchid house"),
    ("Climbing Gym", "Climbing", "Active Life", "Climbing Gym", "bouldering wall"),
)
"""A kind of venue: its noun, two Yelp categories, a Foursquare category and its speciality."""

TRAITS = (
    "rooftop terrace",
    "open fireplace",
    "river view",
    "weekly quiz",
    "vegan menu",
    "reading nook",
    "shaded courtyard",
    "gift shop",
    "guided tour",
    "play corner",
)
"""What a venue offers. These are its keywords, and its reviews mention them."""

MOODS = ("lively", "quiet", "elegant", "rustic", "quirky", "modern")
"""Only the reviews tell a venue's mood."""

NAMES = (
    ("Copper", "Amber", "Velvet", "Crooked", "Silver", "Little", "Painted", "Hidden", "Northern"),
    ("Lantern", "Heron", "Anchor", "Thistle", "Compass", "Acorn", "Kettle", "Badger", "Orchard"),
)

VERDICTS = (
    ("A real letdown.", "We left early and will not return.", "Not worth the trip."),
    ("A decent stop.", "Fine if you are nearby.", "We had mixed feelings."),
    ("We loved this place.", "A wonderful find.", "One of the best stops of our trip."),
)
"""This and the next two hold phrases for a negative, a neutral and a positive review."""

OPINIONS = (
    ("was disappointing", "was overrated", "did nothing for us"),
    ("was fine", "was about average", "was as expected"),
    ("was excellent", "was a delight", "is worth the visit"),
)

ATMOSPHERES = (
    ("It was far too {} for us.", "The {} atmosphere wore thin."),
    ("The place feels {}.", "Expect a fairly {} atmosphere."),
    ("It is {} in the best way.", "We enjoyed the {} atmosphere."),
)
