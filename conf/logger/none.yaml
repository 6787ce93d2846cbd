# Nothing beyond curves.csv, which every finished job has.
{}
