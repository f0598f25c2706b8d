"""One seeded storm against the real engine. The seed chooses features, configuration and faults, in any mix.

| module    | gives                                                                               |
|-----------|-------------------------------------------------------------------------------------|
| script    | what a seed chooses: features, faults, steps and a contest                          |
| stage     | the model with the parts and the configuration that a script needs                  |
| players/  | the steps: users, administrators, bookers, drivers, faults, a liar, an odd tenant   |
| judges/   | what is checked at each write, from raw objects and the reference's filters         |
| calm      | what must hold once the faults are over                                             |
| questions | that the service, `why`, `fit` and the page agree, and a lone pod fares as a gang   |
| contests/ | hours in which one team's waiting work meets a stream of other work, or a trick     |
| findings  | every check, its invariant, and which of them are known to fail                     |
| run       | plays a script                                                                      |
| shrink    | makes a failing script as short as it can                                           |
| story     | tells a run in a few lines; `tracer` prints all of it                               |
"""
