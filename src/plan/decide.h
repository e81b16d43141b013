/* The stages that edit the subnet and send nothing. */
#pragma once

#include "sqlsm/plan/plan.h"

void plan_take_office(const struct plan *plan);
void plan_decide(const struct plan *plan);
