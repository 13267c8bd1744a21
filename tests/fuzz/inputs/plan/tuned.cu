/* stoker
{"format": 1, "launches": [{"zero": "out"}],
 "tuned": {"name": "k", "spec": "a.py", "set": {"M": 8}, "dims": {"M": 8, "N": 64}, "arch": "sm_90a", "sm_count": 132,
           "host_code": 1, "checked": "", "device": "\u00e9", "time_us": 1.5}}
*/
#include <mma.h>
// stoker: device code begins
int a;
// stoker: device code ends
